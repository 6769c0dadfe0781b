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

void add_convolution_operators(Table& table);
void add_creation_operators(Table& table);
void add_elementwise_operators(Table& table);
void add_linear_operators(Table& table);
void add_lookup_operators(Table& table);
void add_movement_operators(Table& table);
void add_neural_operators(Table& table);
void add_recurrent_operators(Table& table);
void add_reduction_operators(Table& table);
void add_resize_operators(Table& table);

}  // namespace ingot::table
