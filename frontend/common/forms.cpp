#include "frontend/common/forms.h"

#include <algorithm>

#include "compiler/ops/creation.h"
#include "compiler/support/shape_error.h"

namespace ingot::reader {
namespace {

// An axis whose size exists only inside the region may differ from element to element.
Packing seen_from_outside(Packing packing, const InnerSizes& inner) {
  for (int axis = 0; axis < packing.element.rank(); ++axis) {
    if (inner.appear_in(packing.element.shape[axis])) packing = packing.ragged_along(axis);
  }
  if (packing.longest) packing.longest = inner.largest(*packing.longest);
  if (packing.longest && inner.appear_in(*packing.longest)) packing.longest.reset();
  return packing;
}

Packing common_packing(const Form& a, const Form& b, const InnerSizes& inner) {
  std::optional<Packing> common;
  const auto include = [&](const Packing& packing) {
    const Packing outside = seen_from_outside(packing, inner);
    common = common ? join(*common, outside) : outside;
  };
  for (const Form* form : {&a, &b}) {
    if (form->kind == Form::Kind::packed) include(form->packing);
    for (const Type& type : form->types) include({type});
  }
  return *common;
}

}  // namespace

Form form_of(const Datum& datum) {
  Form form{.optional = static_cast<bool>(datum.present)};
  if (datum.tensor) {
    form.kind = Form::Kind::tensor;
    form.types = {datum.tensor.type()};
  } else if (datum.sequence && datum.sequence->rows) {
    form.kind = Form::Kind::packed;
    form.packing = packing_of(*datum.sequence);
  } else if (datum.sequence) {
    form.kind = Form::Kind::list;
    for (const Value tensor : datum.sequence->listed) form.types.push_back(tensor.type());
  }
  return form;
}

Form join(const Form& a, const Form& b, const InnerSizes& inner) {
  Form form = a.kind == Form::Kind::nothing ? b : a;
  form.optional = a.optional || b.optional;
  const bool both = a.kind != Form::Kind::nothing && b.kind != Form::Kind::nothing;
  if (both && (a.kind == Form::Kind::tensor) != (b.kind == Form::Kind::tensor))
    fail("a value is both a tensor and a sequence");
  if (a.kind == Form::Kind::packed || b.kind == Form::Kind::packed || (both && a.types.size() != b.types.size()))
    return {Form::Kind::packed, form.optional, {}, common_packing(a, b, inner)};
  // These types now serve only to make stand-ins for a value that is absent.
  for (Type& type : form.types)
    std::ranges::replace_if(type.shape, [&](const Dim& size) { return inner.appear_in(size); }, 0);
  return form;
}

void spread(Builder& builder, const Datum& datum, const Form& form, Values& tensors) {
  if (form.kind == Form::Kind::packed) {
    const Sequence packed = pack(builder, datum.sequence.value_or(Sequence()), form.packing);
    tensors.push_back(packed.rows);
    if (packed.lengths) tensors.push_back(packed.lengths);
  } else if (datum.tensor) {
    tensors.push_back(datum.tensor);
  } else if (datum.sequence) {
    tensors.insert(tensors.end(), datum.sequence->listed.begin(), datum.sequence->listed.end());
  } else {
    for (const Type& type : form.types) tensors.push_back(ops::zeros(builder, type.shape, type.dtype));
  }
  if (form.optional) tensors.push_back(datum.present ? datum.present : builder.scalar(DType::boolean, 1));
}

Data assemble(const std::vector<Form>& forms, std::span<const Value>& tensors) {
  const auto next = [&] { return std::exchange(tensors, tensors.subspan(1)).front(); };
  Data data;
  for (const Form& form : forms) {
    Datum& datum = data.emplace_back();
    if (form.kind == Form::Kind::tensor) {
      datum.tensor = next();
    } else if (form.kind == Form::Kind::list) {
      std::generate_n(std::back_inserter(datum.sequence.emplace().listed), form.types.size(), next);
    } else if (form.kind == Form::Kind::packed) {
      datum.sequence = {.rows = next(), .axis = form.packing.axis.value_or(0), .longest = form.packing.longest};
      if (form.packing.axis) datum.sequence->lengths = next();
    }
    if (form.optional) datum.present = next();
  }
  return data;
}

Datum contents_of(Builder& builder, Datum datum) {
  constexpr const char* kEmpty = "the optional value is empty";
  if (!datum.tensor && !datum.sequence) throw ShapeError(kEmpty);
  if (datum.present && datum.present.known() != Shape{1}) builder.add_node(op::Assert{kEmpty}, {datum.present});
  datum.present = {};
  return datum;
}

}  // namespace ingot::reader
