// Shorthand for the registry's entries, which each family keeps beside its functions.
#pragma once

#include "compiler/ops/registry.h"

namespace ingot::table {

using Kind = Parameter::Kind;
using Literal = Parameter::Literal;
using Inputs = const Values&;
using Settings = const Attributes&;

Parameter input(std::string_view name, Literal literal = Literal::shared);
Parameter optional_input(std::string_view name, Literal literal = Literal::shared);
Parameter input_list(std::string_view name, Literal literal = Literal::shared);
Parameter required(std::string_view name, Kind kind);
Parameter defaulted(std::string_view name, Kind kind, Attribute fallback = {});

class Table {
 public:
  void add(std::string_view name, std::string_view summary, std::vector<Parameter> parameters,
           Value (*build)(Builder&, Inputs, Settings));
  // The caller sets `results`, unless there is one.
  Operator& add_many(std::string_view name, std::string_view summary, std::vector<Parameter> parameters,
                     std::function<Values(Builder&, Inputs, Settings)> build);

  std::vector<Operator> operators;
};

// The families, each defined in the file of its name. registry.cpp calls them all.
using Family = void(Table& table);
Family add_attention_operators, add_batch_norm_operators, add_complex_operators, add_convolution_operators,
    add_creation_operators, add_determinant_operators, add_elementwise_loss_operators, add_elementwise_operators,
    add_gradient_operators, add_initializer_operators, add_linear_operators, add_lookup_operators, add_loss_operators,
    add_movement_operators, add_neural_operators, add_optimiser_operators, add_quantization_operators,
    add_random_operators, add_recurrent_operators, add_reduction_operators, add_region_operators, add_resize_operators,
    add_sampling_operators, add_shorthand_operators, add_signal_operators, add_suppression_operators,
    add_system_operators, add_tangent_operators, add_category_operators, add_string_operators, add_tree_operators,
    add_unique_operators, add_window_operators;

}  // namespace ingot::table
