#include <algorithm>

#include "codegen/host/graph_functions.h"
#include "codegen/kernel/lower.h"
#include "compiler/analysis/queries.h"
#include "compiler/ir/primitive.h"

namespace ingot::codegen {
namespace {

using Kind = Step::Kind;

// The node to blame for a bad index.
const Node* looks_up(const Chain& chain) {
  for (const Node* kernel : chain) {
    for (const auto& node : kernel->regions[0].nodes) {
      if (node->op == Op::gather || node->op == Op::scatter) return node.get();
    }
  }
  return chain.back();
}

}  // namespace

void RunFunction::write() {
  const std::string opening =
      fmt::format("int {}_run(Instance& self, int64_t* dims, const void* const* inputs, void* const* outputs)",
                  internal_name(interface_));
  out_.block(opening, [&] {
    check_arguments();
    declare_buffers();
    for (const Dim& size : program_.data_sizes) out_.line("Index {} = 0;", text(size));
    write(program_.steps);
    for (const Buffer& buffer : program_.buffers) {
      if (buffer.kind == Buffer::Kind::output && buffer.place != Buffer::Place::none)
        leave(buffer, text(byte_count(interface_.outputs[buffer.index].type)));
    }
    for (std::size_t i = 0; i < interface_.sizes.size(); ++i) {
      if (const Dim& size = interface_.sizes[i].size; program_.capacity(size) != size)
        out_.line("dims[{}] = {};", i, text(size));
    }
    out_.line("return kOk;");
  });
  out_.blank();
  if (!program_.derivations.empty()) write_derivations();
}

void RunFunction::write_derivations() {
  out_.comment("Works out what follows from one variable, or from all, so that no call has to.");
  out_.block(fmt::format("void {}_derive(Instance& self, int variable)", internal_name(interface_)), [&] {
    out_.line("[[maybe_unused]] const char* const weights = self.weights;");
    for (const Derivation& derivation : program_.derivations) {
      std::string condition = "variable == kEveryVariable";
      for (const int variable : derivation.variables) condition += fmt::format(" || variable == {}", variable);
      out_.block(fmt::format("if ({})", condition), [&] { write(derivation.steps); });
    }
  });
  out_.blank();
}

void RunFunction::fail_if(const std::string& condition, const char* status, const std::string& parts) {
  out_.line("if ({}) return self.fail({}, {});", condition, status, parts);
}

void RunFunction::check_arguments() {
  const std::string name = internal_name(interface_);
  if (!interface_.sizes.empty()) out_.line("if (const int status = {}_sizes(&self, dims)) return status;", name);
  for (std::size_t i = 0; i < program_.input_sizes.size(); ++i) {
    out_.line("[[maybe_unused]] const Index {} = dims[{}];", text(program_.input_sizes[i]), i);
  }
  if (interface_.sizes.empty()) {
    for (const Node* check : program_.entry_checks) effect({Kind::effect, check});
  }
  for (const auto& [role, tensors] :
       {std::pair("input", &interface_.inputs), std::pair("output", &interface_.outputs)}) {
    if (!tensors->empty())
      fail_if(fmt::format("{}s == nullptr", role), "kBadArgument", fmt::format("\"{}s is null\"", role));
    for (std::size_t i = 0; i < tensors->size(); ++i) {
      const Dim bytes = program_.capacity((*tensors)[i].type);
      if (bytes == 0) continue;
      fail_if(fmt::format("{}s[{}] == nullptr{}", role, i, bytes.low() > 0 ? "" : " && " + text(bytes) + " > 0"),
              "kBadArgument", string_literal(fmt::format("{} '{}' is null", role, (*tensors)[i].name)));
      if (!program_.input_offsets.empty() && tensors == &interface_.outputs)
        fail_if(fmt::format("self.holds(outputs[{}])", i), "kBadArgument", "\"an output is inside the instance\"");
    }
  }
  if (program_.slot_bytes.empty()) return;
  out_.line("Index slots[{}];", program_.slot_bytes.size() + 1);
  out_.line("if (const int status = {}) return status;", grow_arena(name + "_plan(dims, self.thread_count(), slots)"));
}

void RunFunction::declare_buffers() {
  out_.line("[[maybe_unused]] char* const arena = self.arena;");
  out_.line("[[maybe_unused]] const char* const weights = self.weights;");
  if (has_strings(*program_.graph)) {
    library_.has_strings = true;
    library_.makes_strings = library_.makes_strings || any_node(program_.graph->body, [](const Node& node) {
                               return node.op == Op::strings && node.output().dtype() == DType::string;
                             });
    out_.line("Texts texts(self);");
  }
  for (std::size_t id = 0; id < program_.buffers.size(); ++id) {
    const Buffer& buffer = program_.buffers[id];
    if (buffer.place == Buffer::Place::stack && !buffer.in_strand) declare_local(static_cast<BufferId>(id));
    if (buffer.kind != Buffer::Kind::temporary && buffer.place != Buffer::Place::none) enter(buffer);
  }
}

void RunFunction::declare_local(BufferId id) {
  out_.line("alignas(8) char local{}[{}] = {{}};", id, std::max<std::int64_t>(program_.buffers[id].bytes.value(), 1));
}

std::string RunFunction::arena_offset(const Buffer& buffer) {
  return buffer.place == Buffer::Place::slot ? fmt::format("slots[{}]", buffer.position)
                                             : std::to_string(buffer.position);
}

std::string RunFunction::pointer(BufferId id, DType dtype) {
  const Buffer& buffer = program_.buffers[id];
  const auto at = [&](const std::string& base, const auto& offset) {
    return fmt::format("at<{}>({}, {})", stored_type(dtype), base, offset);
  };
  switch (buffer.kind) {
    case Buffer::Kind::input:
    case Buffer::Kind::output: {
      const char* role = buffer.kind == Buffer::Kind::input ? "input" : "output";
      if (buffer.place == Buffer::Place::none)
        return fmt::format("as<{}>({}s[{}])", stored_type(dtype), role, buffer.index);
      return fmt::format("as<{}>({}{})", stored_type(dtype), role, buffer.index);
    }
    case Buffer::Kind::variable:
      return at("self.variables", library_.variable_offsets[buffer.index]);
    case Buffer::Kind::derived:
      return at("self.variables", library_.derived_offset + buffer.position);
    case Buffer::Kind::spare:
      if (program_.slot_bytes.empty()) return at("arena", program_.fixed_bytes);
      return at("arena", fmt::format("slots[{}]", program_.slot_bytes.size()));
    case Buffer::Kind::weight:
      return at("weights", library_.weights.add(*buffer.weight));
    default:
      return buffer.place == Buffer::Place::stack ? fmt::format("as<{}>(local{})", stored_type(dtype), id)
                                                  : at("arena", arena_offset(buffer));
  }
}

std::string RunFunction::condition(const Step& step) {
  return fmt::format("load({})", readable(step.buffers[0], {DType::boolean, {}}));
}

void RunFunction::write(const Steps& steps) {
  for (const Step& step : steps) {
    switch (step.kind) {
      case Kind::launch:
        launch(step);
        break;
      case Kind::copy:
        if (step.buffers[0] != step.buffers[1] && step.bytes != 0)
          copy(step.buffers[0], step.buffers[1], text(step.bytes));
        break;
      case Kind::branch:
        out_.line("if ({} != 0) {{", condition(step));
        out_.indented([&] { write(step.first); });
        out_.block("} else", [&] { write(step.second); });
        break;
      case Kind::loop:
        for (const Dim& size : program_.data_sizes) sizes_.changed(size);
        if (const std::optional<Dim> count = trips(*step.node)) {
          out_.block(fmt::format("for (Index trips = {}; trips > 0; --trips)", text(*count)),
                     [&] { write(step.second); });
          break;
        }
        out_.block("for (;;)", [&] {
          write(step.first);
          out_.line("if ({} == 0) break;", condition(step));
          write(step.second);
        });
        break;
      case Kind::check_sizes:
        check_sizes(step);
        break;
      case Kind::set_sizes:
        set_sizes(step);
        break;
      case Kind::all_reduce:
        all_reduce(step);
        break;
      case Kind::effect:
        effect(step);
        break;
      case Kind::together:
      case Kind::strand:
        side_by_side(step.first);
        break;
    }
  }
}

void RunFunction::side_by_side(const Steps& strands) {
  library_.has_strands = true;
  out_.line("if (const int status = side_by_side(self,");
  out_.indented([&] {
    for (const Step& strand : strands) {
      const auto body = [&] {
        for (const BufferId id : strand.buffers) declare_local(id);
        write(strand.first);
        out_.line("return kOk;");
      };
      out_.block("[&]([[maybe_unused]] Instance& self) -> int", body,
                 &strand == &strands.back() ? ")) return status;" : ",");
    }
  });
}

void RunFunction::launch(const Step& step) {
  if (step.kernel->body.empty()) return;
  const std::size_t counter = library_.kernels.calls().size();
  const std::string fault = failure_text(looks_up(step.chain), "an index is out of range", 0, library_.names);
  Dim flops = -step.kernel->saved_flops;
  for (const Node* stage : step.prepares ? Chain() : step.chain) {
    flops = flops + count_flops(*stage);

    for (const auto& [lookups, size] : preconditions(*stage))
      fail_if(fmt::format("{} == 0 && {} > 0", text(size), text(lookups)), "kIndexOutOfRange", fault);
  }
  library_.kernels.add_call(interface_.name, step.chain, *step.kernel, program_.capacity(flops));
  call_kernel(step, counter, fault);
}

void RunFunction::check_range(const Node& node, const Dim& size, const std::string& value) {
  const Atom& symbol = *size.as_symbol();
  const std::string capacity = text(symbol.operands[0]);
  fail_if(fmt::format("{0} < {1} || {0} > {2}", value, symbol.low, capacity), "kOverCapacity",
          fmt::format("{}, int64_t{{{}}}, \", outside its range of {} to \", Index{{{}}}",
                      failure_text(&node, "the size " + symbol.name + " is ", 0, library_.names), value, symbol.low,
                      capacity));
}

void RunFunction::check_sizes(const Step& step) {
  for (auto entry = step.sizes.begin(); entry != step.sizes.end(); ++entry) {
    const auto first =
        std::find_if(step.sizes.begin(), entry, [&](const auto& other) { return other.first == entry->first; });
    const auto& [symbol, value] = *entry;
    if (first != entry && first->second != value) {
      fail_if(fmt::format("{} != {}", text(first->second), text(value)), "kBadSize",
              failure_text(step.node, "the size " + name_of(symbol) + " has two values", 0, library_.names));
    } else if (first == entry &&
               !(value.low() >= symbol.low() && provably_less_equal(value, symbol.as_symbol()->operands[0]))) {
      check_range(*step.node, symbol, text(value));
    }
  }
}

void RunFunction::set_sizes(const Step& step) {
  out_.block("", [&] {
    const auto values = mapped(step.sizes, [&](const auto& size) { return text(size.second); });
    out_.line("const Index next[] = {{{}}};", join(values));
    for (std::size_t i = 0; i < step.sizes.size(); ++i) out_.line("{} = next[{}];", text(step.sizes[i].first), i);
  });
  for (const auto& [symbol, value] : step.sizes) sizes_.changed(symbol);
}

void RunFunction::all_reduce(const Step& step) {
  const Type& type = step.node->output().type();
  out_.line("if (const int status = self.all_reduce({}, {}, \"{}\", {})) return status;", pointer(step.buffers[0]),
            text(element_count(type.shape)), name_of(type.dtype),
            failure_text(step.node, "the all_reduce hook returned ", 0, library_.names));
}

void RunFunction::effect(const Step& step) {
  const Node& node = *step.node;
  if (node.op == Op::print) return print(step);
  if (node.op == Op::bind_size) {
    const Dim symbol = node.as<op::BindSize>().symbol;
    out_.block("", [&] {
      out_.line("const int64_t size = load({});", readable(step.buffers[0], {DType::i64, {}}));
      check_range(node, symbol, "size");
      out_.line("{} = size;", text(symbol));
    });
    return sizes_.changed(symbol);
  }
  if (node.op == Op::assert_) {
    const std::string message = "assertion failed: " + node.as<op::Assert>().message;
    return assert_true(step.buffers[0], failure_text(&node, message, 0, library_.names));
  }
  const auto [zero, message] = node.as<op::Require>();
  fail_if(text(zero) + " != 0", "kBadSize", failure_text(&node, message, zero, library_.names));
}

void RunFunction::print(const Step& step) {
  library_.prints = true;
  std::vector<std::string> pieces = split_format(step.node->as<op::Print>().format);
  pieces.back() += '\n';
  out_.block("", [&] {
    if (step.buffers.empty()) catch_up();
    out_.line("Line line(self);");
    for (std::size_t i = 0; i < pieces.size(); ++i) {
      if (!pieces[i].empty()) out_.line("line.text({}, {});", string_literal(pieces[i]), pieces[i].size());
      if (i == step.buffers.size()) break;
      const Type& type = step.node->inputs[i].type();
      const auto shape = mapped(type.shape, [&](const Dim& size) { return text(size); });
      if (!shape.empty()) out_.line("const Index shape{}[] = {{{}}};", i, join(shape));
      const std::string decoded = type.dtype == DType::boolean  ? "x != 0"
                                  : type.dtype == DType::string ? "texts[x]"
                                  : computed_dtype(type.dtype) != type.dtype
                                      ? fmt::format("from_{}(x)", name_of(type.dtype))
                                      : "x";
      out_.line("line.tensor({}, {}, {}, [&]({} x) {{ return {}; }});", readable(step.buffers[i], type),
                shape.empty() ? "nullptr" : fmt::format("shape{}", i), shape.size(), stored_type(type.dtype), decoded);
    }
    out_.line("line.flush();");
  });
}

}  // namespace ingot::codegen
