# A small member of each of PaddleDetection's families, in that project's terms. `side` fixes the image's size, as the
# family's export does, and `batch` is 1 for one that takes a single image.
parts:
  - &resnet {depth: 18, norm_type: bn, freeze_at: -1, return_idx: [0, 1, 2, 3]}
  - &late_resnet {depth: 18, norm_type: bn, freeze_at: -1, return_idx: [1, 2, 3]}
  - &nms {name: MultiClassNMS, nms_top_k: 200, keep_top_k: 20, score_threshold: 0.02, nms_threshold: 0.6}
  - &pyramid {out_channel: 64, spatial_scales: [0.125, 0.0625, 0.03125], extra_stage: 2, has_extra_convs: true, use_c5: false}
  - &tower {name: FCOSFeat, feat_in: 64, feat_out: 64, num_convs: 1, norm_type: gn}
  - &two_stages
    ResNet: *resnet
    FPN: {out_channel: 64}
    RPNHead:
      anchor_generator: {aspect_ratios: [0.5, 1.0, 2.0], anchor_sizes: [[32], [64], [128], [256], [512]], strides: [4, 8, 16, 32, 64]}
      test_proposal: {min_size: 0.0, nms_thresh: 0.7, pre_nms_top_n: 200, post_nms_top_n: 50}
    BBoxHead: {head: TwoFCHead, roi_extractor: {resolution: 7, sampling_ratio: 0, aligned: true}}
    TwoFCHead: {out_channel: 128}
    BBoxPostProcess: {decode: RCNNBox, nms: *nms}
  - &yolo_head
    anchors: [[10, 13], [16, 30], [33, 23], [30, 61], [62, 45], [59, 119], [116, 90], [156, 198], [373, 326]]
    anchor_masks: [[6, 7, 8], [3, 4, 5], [0, 1, 2]]

ppyoloe:
  architecture: YOLOv3
  side: 256
  eval_size: [256, 256]
  depth_mult: 0.33
  width_mult: 0.5
  YOLOv3: {backbone: CSPResNet, neck: CustomCSPPAN, yolo_head: PPYOLOEHead, post_process: null}
  CSPResNet: {use_large_stem: true, use_alpha: true}
  CustomCSPPAN: {out_channels: [768, 384, 192], act: swish, spp: true}
  PPYOLOEHead: {nms: *nms}
picodet:
  architecture: PicoDet
  side: 256
  eval_size: [256, 256]
  PicoDet: {backbone: LCNet, neck: LCPAN, head: PicoHeadV2}
  LCNet: {scale: 0.75, feature_maps: [3, 4, 5]}
  LCPAN: {out_channels: 96, use_depthwise: true, num_features: 4}
  PicoHeadV2:
    conv_feat: {name: PicoFeat, feat_in: 96, feat_out: 96, num_convs: 2, num_fpn_stride: 4, norm_type: bn, share_cls_reg: true, use_se: true}
    fpn_stride: [8, 16, 32, 64]
    feat_in_chan: 96
    reg_max: 7
    loss_class: VarifocalLoss
    cell_offset: 0.5
    nms: *nms
yolov3:
  architecture: YOLOv3
  side: 256
  YOLOv3: {backbone: MobileNet, neck: YOLOv3FPN, yolo_head: YOLOv3Head, post_process: BBoxPostProcess}
  MobileNet: {scale: 0.5, feature_maps: [4, 6, 13]}
  YOLOv3Head: *yolo_head
  BBoxPostProcess: {decode: {name: YOLOBox, conf_thresh: 0.005, downsample_ratio: 32, clip_bbox: true}, nms: *nms}
ppyolo:
  architecture: YOLOv3
  side: 256
  YOLOv3: {backbone: ResNet, neck: PPYOLOFPN, yolo_head: YOLOv3Head, post_process: BBoxPostProcess}
  ResNet: {<<: *late_resnet, variant: d, dcn_v2_stages: [3]}
  PPYOLOFPN: {coord_conv: true, drop_block: true, spp: true}
  YOLOv3Head: {<<: *yolo_head, iou_aware: true}
  BBoxPostProcess:
    decode: {name: YOLOBox, conf_thresh: 0.01, downsample_ratio: 32, clip_bbox: true, scale_x_y: 1.05}
    nms: {name: MatrixNMS, keep_top_k: 20, score_threshold: 0.01, post_threshold: 0.01, nms_top_k: -1, background_label: -1}
yolox:
  architecture: YOLOX
  side: 256
  depth_mult: 0.33
  width_mult: 0.25
  YOLOX: {backbone: CSPDarkNet, neck: YOLOCSPPAN, head: YOLOXHead}
  CSPDarkNet: {arch: X, return_idx: [2, 3, 4]}
  YOLOXHead: {nms: {<<: *nms, score_threshold: 0.0001}}
ssd:
  architecture: SSD
  side: 300
  SSD: {backbone: MobileNet, ssd_head: SSDHead, post_process: BBoxPostProcess}
  MobileNet: {with_extra_blocks: true, feature_maps: [11, 13, 14, 15, 16, 17]}
  SSDHead: {kernel_size: 1, padding: 0}
  BBoxPostProcess: {decode: {name: SSDBox}, nms: *nms}
blazeface:
  architecture: BlazeFace
  batch: 1
  num_classes: 1
  BlazeFace: {backbone: BlazeNet, neck: BlazeNeck, blaze_head: FaceHead, post_process: BBoxPostProcess}
  BlazeNeck: {neck_type: None, in_channel: [96, 96]}
  FaceHead: {in_channels: [96, 96], anchor_generator: AnchorGeneratorSSD}
  AnchorGeneratorSSD: {steps: [8.0, 16.0], aspect_ratios: [[1.0], [1.0]], min_sizes: [[16.0, 24.0], [32.0, 48.0, 64.0]], max_sizes: [[], []], flip: false}
  BBoxPostProcess: {decode: {name: SSDBox}, nms: *nms}
faster_rcnn:
  <<: *two_stages
  architecture: FasterRCNN
  FasterRCNN: {backbone: ResNet, neck: FPN, rpn_head: RPNHead, bbox_head: BBoxHead, bbox_post_process: BBoxPostProcess}
mask_rcnn:
  <<: *two_stages
  architecture: MaskRCNN
  MaskRCNN: {backbone: ResNet, neck: FPN, rpn_head: RPNHead, bbox_head: BBoxHead, mask_head: MaskHead, bbox_post_process: BBoxPostProcess, mask_post_process: MaskPostProcess}
  MaskHead: {head: MaskFeat, roi_extractor: {resolution: 14, sampling_ratio: 0, aligned: true}}
  MaskFeat: {num_convs: 1, out_channel: 32}
cascade_rcnn:
  <<: *two_stages
  architecture: CascadeRCNN
  batch: 1
  CascadeRCNN: {backbone: ResNet, neck: FPN, rpn_head: RPNHead, bbox_head: CascadeHead, bbox_post_process: BBoxPostProcess}
  CascadeHead: {head: CascadeTwoFCHead, roi_extractor: {resolution: 7, sampling_ratio: 0, aligned: true}}
  CascadeTwoFCHead: {out_channel: 128}
fcos:
  architecture: FCOS
  FCOS: {backbone: ResNet, neck: FPN, fcos_head: FCOSHead}
  ResNet: *late_resnet
  FPN: *pyramid
  FCOSHead: {fcos_feat: {<<: *tower, feat_in: 64, feat_out: 256}, nms: {<<: *nms, score_threshold: 0.002}}
retinanet:
  architecture: RetinaNet
  RetinaNet: {backbone: ResNet, neck: FPN, head: RetinaHead}
  ResNet: *late_resnet
  FPN: *pyramid
  RetinaHead: {conv_feat: {<<: *tower, name: RetinaFeat}, anchor_generator: {name: RetinaAnchorGenerator}, nms: *nms}
gfl:
  architecture: GFL
  GFL: {backbone: ResNet, neck: FPN, head: GFLHead}
  ResNet: *late_resnet
  FPN: *pyramid
  GFLHead: {conv_feat: *tower, feat_in_chan: 64, nms: *nms}
tood:
  architecture: TOOD
  batch: 1
  TOOD: {backbone: ResNet, neck: FPN, head: TOODHead}
  ResNet: *late_resnet
  FPN: *pyramid
  TOODHead: {feat_channels: 64, stacked_convs: 2, nms: *nms}
ttfnet:
  architecture: TTFNet
  side: 256
  batch: 1
  TTFNet: {backbone: ResNet, neck: TTFFPN, ttf_head: TTFHead, post_process: BBoxPostProcess}
  ResNet: *resnet
  BBoxPostProcess: {decode: {name: TTFBox, max_per_img: 20, score_thresh: 0.01, down_ratio: 4}}
centernet:
  architecture: CenterNet
  side: 256
  batch: 1
  CenterNet: {backbone: DLA, neck: CenterNetDLAFPN, head: CenterNetHead, post_process: CenterNetPostProcess}
  CenterNetHead: {head_planes: 64, regress_ltrb: false}
  CenterNetPostProcess: {max_per_img: 20, regress_ltrb: false}
solov2:
  architecture: SOLOv2
  batch: 1
  SOLOv2: {backbone: ResNet, neck: FPN, solov2_head: SOLOv2Head, mask_head: SOLOv2MaskHead}
  ResNet: *resnet
  FPN: {out_channel: 64}
  SOLOv2Head: {in_channels: 64, seg_feat_channels: 64, stacked_convs: 1, kernel_out_channels: 32, score_threshold: 0.03, mask_nms: MaskMatrixNMS}
  SOLOv2MaskHead: {in_channels: 64, mid_channels: 32, out_channels: 32}
  MaskMatrixNMS: {pre_nms_top_n: 50, post_nms_top_n: 10, update_threshold: 0.005}
detr:
  architecture: DETR
  side: 256
  hidden_dim: 64
  DETR: {backbone: ResNet, transformer: DETRTransformer, detr_head: DETRHead, post_process: DETRBBoxPostProcess}
  ResNet: {<<: *resnet, return_idx: [3]}
  DETRTransformer: {num_queries: 20, num_encoder_layers: 1, num_decoder_layers: 2, dim_feedforward: 128}
  DETRBBoxPostProcess: {num_top_queries: 10}
deformable_detr:
  architecture: DETR
  side: 256
  hidden_dim: 64
  use_focal_loss: true
  DETR: {backbone: ResNet, transformer: DeformableTransformer, detr_head: DeformableDETRHead, post_process: DETRBBoxPostProcess}
  ResNet: *late_resnet
  DeformableTransformer: {num_queries: 20, num_encoder_layers: 1, num_decoder_layers: 2, dim_feedforward: 128}
  DETRBBoxPostProcess: {num_top_queries: 10}
tinypose:
  architecture: TopDownHRNet
  side: 128
  TopDownHRNet: {backbone: LiteHRNet, post_process: HRNetPostProcess, num_joints: 17, width: 40, flip: false}
  LiteHRNet: {network_type: wider_naive, freeze_at: -1, freeze_norm: false, return_idx: [0]}
ppyoloe_rotated:
  architecture: YOLOv3
  side: 256
  depth_mult: 0.33
  width_mult: 0.5
  YOLOv3: {backbone: CSPResNet, neck: CustomCSPPAN, yolo_head: PPYOLOERHead, post_process: null}
  CustomCSPPAN: {out_channels: [768, 384, 192], act: swish, spp: true, use_alpha: true}
  PPYOLOERHead: {nms: {<<: *nms, normalized: false}}
fairmot:
  architecture: FairMOT
  side: 256
  batch: 1
  num_classes: 1
  for_mot: true
  FairMOT: {detector: CenterNet, reid: FairMOTEmbeddingHead, loss: FairMOTLoss, tracker: JDETracker}
  CenterNet: {backbone: DLA, neck: CenterNetDLAFPN, head: CenterNetHead, post_process: CenterNetPostProcess}
  CenterNetDLAFPN: {dcn_v2: false}
  CenterNetHead: {head_planes: 64}
  CenterNetPostProcess: {max_per_img: 20}
  FairMOTEmbeddingHead: {ch_head: 64, ch_emb: 32}
