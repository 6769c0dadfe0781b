// The operators of .pdmodel files, as those of the JSON format. The names are from paddle/phi/ops/yaml/op_compat.yaml.
#include <algorithm>

#include "frontend/common/operations.h"
#include "frontend/paddle/operators.h"
#include "frontend/paddle/paddle.h"

namespace ingot::paddle {
namespace {

// Operators, then inputs and attributes, then outputs. `a=b` renames; the later of two that give one name wins. Any
// other input takes its own name in lower case, and the output is "Out" unless others are listed.
// NOLINTBEGIN(bugprone-suspicious-missing-comma)
// clang-format off
constexpr const char* kOldOperators[] = {
    "abs acos asin atan ceil cos cosh erf exp expm1 floor log log10 log1p log2 reciprocal round rsqrt sign sin sinh sqrt "
    "square tan tanh relu relu6 sigmoid silu swish gelu elu selu celu softplus softsign logsigmoid tanh_shrink mish "
    "thresholded_relu prelu softmax log_softmax clip cumsum assign meshgrid flip where scatter_nd_add index_sample "
    "gather_nd equal not_equal less_than less_equal greater_than greater_equal logical_and logical_or logical_xor "
    "logical_not bitwise_and bitwise_or bitwise_xor bitwise_not bmm dot pixel_shuffle pixel_unshuffle channel_shuffle "
    "gather_tree mul pad logsumexp p_norm norm shape share_data=assign memcpy=assign isnan_v2=isnan "
    "isinf_v2=isinf isfinite_v2=isfinite hard_sigmoid=hardsigmoid hard_swish=hardswish hard_shrink=hardshrink "
    "brelu=hardtanh flatten_contiguous_range=flatten flatten2=flatten_to_matrix expand_as_v2=expand_as "
    "where_index=nonzero mean=mean_all tril_triu=triangle select_input fill_any_like=full_like unbind",
    "asinh acosh atanh trunc stanh logit lerp cumprod broadcast_tensors",
    "index_put | | out",
    "empty | ShapeTensorList=shape ShapeTensor=shape",
    "atan2 | X1=x X2=y",
    "mv | Vec=y",
    "inverse | Input=x | Output",
    "index_add | AddValue=add_value",
    "crop_tensor=crop | ShapeTensor=shape OffsetsTensor=offsets",
    "max_pool2d_with_index | ksize=kernel_size | Out Mask",
    "fake_quantize_dequantize_abs_max=round_tensor fake_channel_wise_quantize_dequantize_abs_max=round_channels "
    "fake_quantize_dequantize_moving_average_abs_max=round_to_range moving_average_abs_max_scale=assign",
    "quantize_linear=to_steps dequantize_linear=from_steps | | Y",
    "addmm | Alpha=alpha Beta=beta",
    "elementwise_add=add elementwise_sub=subtract elementwise_mul=multiply elementwise_div=divide elementwise_max=maximum "
    "elementwise_min=minimum elementwise_mod=remainder elementwise_floordiv=floor_divide elementwise_pow",
    "reduce_sum=sum reduce_mean=mean reduce_max=max reduce_min=min reduce_prod=prod reduce_all=all reduce_any=any "
    "reduce_amax=amax reduce_amin=amin frobenius_norm | dim=axis keep_dim=keepdim out_dtype=dtype",
    "arg_max=argmax arg_min=argmin",
    "argsort | | Out Indices",
    "top_k=topk top_k_v2=topk | | Out Indices",
    "sum=add_n | X=inputs",
    "leaky_relu | alpha=negative_slope",
    "softshrink | lambda=threshold",
    "pow | factor=y FactorTensor=y",
    "scale | ScaleTensor=scale",
    "increment | step=value",
    "cast | out_dtype=dtype",
    "matmul | transpose_X=transpose_x transpose_Y=transpose_y",
    "matmul_v2=matmul | trans_x=transpose_x trans_y=transpose_y",
    "einsum | Operands=x",
    "conv2d depthwise_conv2d conv3d | | Output",
    "conv2d_transpose depthwise_conv2d_transpose conv3d_transpose | Input=x | Output",
    "deformable_conv deformable_conv_v1=deformable_conv | Input=x | Output",
    "pool2d pool3d | ksize=kernel_size",
    "fold unfold | | Y",
    "diag_v2=diag",
    "diagonal | Input=x",
    "unique | | Out Indices Index Counts",
    "batch_norm sync_batch_norm group_norm instance_norm layer_norm | data_layout=data_format | Y",
    "affine_channel shuffle_channel",
    "dropout | dropout_prob=p dropout_implementation=mode",
    "lookup_table_v2=embedding | Ids=x W=weight",
    "nearest_interp_v2=nearest_interp bilinear_interp_v2=bilinear_interp bicubic_interp_v2=bicubic_interp "
    "linear_interp_v2=linear_interp trilinear_interp_v2=trilinear_interp nearest_interp bilinear_interp "
    "| OutSize=out_size SizeTensor=size_tensor Scale=scale_tensor data_layout=data_format",
    "grid_sampler=grid_sample | | Output",
    "affine_grid | Theta=input OutputShape=output_shape | Output",
    "reshape2=reshape | ShapeTensor=shape",
    "transpose2=transpose | axis=perm",
    "squeeze2=squeeze unsqueeze2=unsqueeze | axes=axis AxesTensor=axis AxesTensorList=axis",
    "concat | AxisTensor=axis",
    "split | AxisTensor=axis SectionsTensorList=sections",
    "stack unstack masked_select | | Y",
    "slice strided_slice | Input=x StartsTensorList=starts EndsTensorList=ends StridesTensorList=strides "
    "StartsTensor=starts EndsTensor=ends StridesTensor=strides",
    "set_value | Input=x StartsTensorList=starts EndsTensorList=ends StepsTensorList=steps bool_values=values "
    "fp32_values=values fp64_values=values int32_values=values int64_values=values ValueTensor=values",
    "gather",
    "index_select | dim=axis",
    "scatter | Ids=index",
    "take_along_axis put_along_axis | Input=arr Index=indices Value=values Axis=axis Reduce=reduce "
    "Include_self=include_self | Result",
    "expand_v2=expand | expand_shapes_tensor=shape Shape=shape",
    "expand=tile | expand_times=repeat_times expand_times_tensor=repeat_times ExpandTimes=repeat_times",
    "tile | repeat_times_tensor=repeat_times RepeatTimes=repeat_times",
    "repeat_interleave | Repeats=repeats RepeatsTensor=repeats dim=axis",
    "roll | ShiftsTensor=shifts",
    "pad3d | value=pad_value",
    "fill_constant=full | ValueTensor=value ShapeTensorList=shape ShapeTensor=shape",
    "fill_constant_batch_size_like=full_batch_size_like",
    "assign_value | bool_values=values fp32_values=values fp64_values=values int32_values=values int64_values=values",
    "range=arange eye size=numel",
    "linspace | Num=number",
    "one_hot_v2=one_hot | depth=num_classes depth_tensor=num_classes",
    "sequence_mask | maxlen=max_len MaxLenTensor=max_len | Y",
    "rnn | Input=x PreState=pre_state WeightList=weight_list SequenceLength=sequence_length | Out DropoutState State",
    "write_to_array=array_write",
    "read_from_array=array_read lod_array_length=array_length | X=array",
    "tensor_array_to_tensor=array_to_tensor | | Out OutIndex",
    "while | | -",
    "conditional_block=if | Cond=condition | -",
    "roi_align roi_pool | ROIs=boxes RoisNum=boxes_num",
    "yolo_box | ImgSize=img_size | Boxes Scores",
    "prior_box | | Boxes Variances",
    "box_coder | PriorBox=prior_box PriorBoxVar=prior_box_var TargetBox=target_box | OutputBox",
    "multiclass_nms3 | RoisNum=rois_num | Out Index NmsRoisNum",
    "multiclass_nms=multiclass_nms3 multiclass_nms2=multiclass_nms3 | | Out Index",
    "matrix_nms | | Out Index RoisNum",
    "nms | Boxes=x iou_threshold=threshold | KeepBoxesIdxs",
    "generate_proposals_v2=generate_proposals | BboxDeltas=bbox_deltas ImShape=im_shape pre_nms_topN=pre_nms_top_n "
    "post_nms_topN=post_nms_top_n | RpnRois RpnRoiProbs RpnRoisNum",
    "distribute_fpn_proposals | FpnRois=fpn_rois RoisNum=rois_num | MultiFpnRois MultiLevelRoIsNum RestoreIndex",
};
// clang-format on
// NOLINTEND(bugprone-suspicious-missing-comma)

using Renaming = std::pair<std::string, std::string>;

struct OldOperator {
  std::string op;
  std::vector<Renaming> renamings;
  std::vector<std::string> outputs;
};

Renaming renaming_in(const std::string& word) {
  return {word.substr(0, word.find('=')), word.substr(word.find('=') + 1)};
}

const std::map<std::string, OldOperator>& old_operators() {
  static const auto table = [] {
    std::map<std::string, OldOperator> all;
    for (const char* row : kOldOperators) {
      std::vector<std::vector<std::string>> parts(1);
      for (const std::string& word : reader::words_of(row))
        word == "|" ? parts.push_back({}) : parts.back().push_back(word);
      parts.resize(3);
      if (parts[2].empty()) parts[2] = {"Out"};
      std::erase(parts[2], "-");
      for (const auto& [old_name, name] : mapped(parts[0], renaming_in))
        all[old_name] = {name, mapped(parts[1], renaming_in), parts[2]};
    }
    return all;
  }();
  return table;
}

std::string in_lower_case(std::string name) {
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
  return name;
}

}  // namespace

void rename_old_operation(Operation& operation, const std::map<std::string, Variables>& outputs) {
  const auto found = old_operators().find(operation.op);
  if (found == old_operators().end()) {
    operation.op += " of a .pdmodel";
    for (const auto& [name, variables] : outputs) operation.outputs.push_back(variables);
    return;
  }
  const auto& [op, renamings, output_names] = found->second;
  operation.op = op;
  auto inputs = std::exchange(operation.inputs, {});
  for (const auto& [name, variables] : inputs) {
    if (std::ranges::count(renamings, name, &Renaming::first) == 0) operation.inputs[in_lower_case(name)] = variables;
  }
  for (const auto& [from, to] : renamings) {
    if (inputs.contains(from)) operation.inputs[to] = inputs[from];
    const auto given = operation.attributes.find(from);
    if (given != operation.attributes.end() && (!given->second.reals.empty() || !operation.attributes.contains(to)))
      operation.attributes[to] = given->second;
  }
  for (const std::string& name : output_names)
    operation.outputs.push_back(outputs.contains(name) ? outputs.at(name) : Variables());
  if (op == "array_write") operation.inputs["array"] = operation.outputs[0];
  // A block's own operations say what it reads.
  if (!operation.blocks.empty())
    std::erase_if(operation.inputs, [](const auto& input) { return input.first != "condition"; });
}

}  // namespace ingot::paddle

namespace ingot {

std::vector<std::string> old_paddle_operator_names() {
  return mapped(paddle::old_operators(), [](const auto& row) { return row.first; });
}

}  // namespace ingot
