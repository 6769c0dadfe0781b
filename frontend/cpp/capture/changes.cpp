// The user's functions are read, and followed from call to call. A library's are judged by their signatures.
#include "frontend/cpp/capture/changes.h"

#include "frontend/cpp/capture/hidden_state.h"

namespace ingot::capture {
namespace {

struct Roots : std::vector<Root> {
  std::set<const VarDecl*> followed;  // The pointers whose later values have been looked at.
};

// A pointer, an iterator, a span or the like, whose copies lead to the same objects.
bool is_view(QualType type) {
  type = type.getNonReferenceType();
  if (type->isPointerType() || is_class(type, "std", {"shared_ptr", "reverse_iterator", "_Bit_reference"})) return true;
  const CXXRecordDecl* record = type->getAsCXXRecordDecl();
  if (record == nullptr || !record->hasDefinition()) return false;
  if (const auto* tuple = dyn_cast<ClassTemplateSpecializationDecl>(record); tuple && is_class(type, "std", {"tuple"}))
    return llvm::any_of(tuple->getTemplateArgs()[0].pack_elements(),
                        [](const TemplateArgument& item) { return item.getAsType()->isReferenceType(); });
  return (record->hasTrivialDestructor() || is_users(*record)) &&
         llvm::any_of(record->fields(), [](const FieldDecl* field) {
           return field->getType()->isReferenceType() || is_view(field->getType());
         });
}

// `is_indirect` asks for what the expression points to, rather than for the expression itself.
void add_roots(const Expr* expression, bool is_indirect, Roots& roots);

// Whatever is assigned to a local view after its first value.
void add_later_targets(const VarDecl& view, Roots& roots) {
  const auto* owner = dyn_cast<FunctionDecl>(view.getDeclContext());
  if (owner == nullptr || !roots.followed.insert(&view).second) return;
  walk(owner->getBody(), [&](const Stmt& statement) {
    const auto* binary = dyn_cast<BinaryOperator>(&statement);
    const auto* call = dyn_cast<CXXOperatorCallExpr>(&statement);
    if (binary ? binary->getOpcode() != BO_Assign : !call || call->getOperator() != OO_Equal) return;
    const auto* name = dyn_cast<DeclRefExpr>((binary ? binary->getLHS() : call->getArg(0))->IgnoreParenImpCasts());
    if (name != nullptr && name->getDecl() == &view)
      add_roots(binary ? binary->getRHS() : call->getArg(1), true, roots);
  });
}

void add_variable(const VarDecl& variable, bool is_indirect, Roots& roots) {
  const bool is_reference = variable.getType()->isReferenceType();
  const bool leads_on = is_reference || (is_indirect && is_view(variable.getType()));
  const std::size_t before = roots.size();
  const bool is_bound = !isa<ParmVarDecl>(variable) && variable.getInit() != nullptr;
  if (leads_on && is_bound) add_roots(variable.getInit(), is_indirect, roots);
  if (roots.size() == before) roots.push_back({&variable, leads_on && !(is_reference && is_bound)});
  if (leads_on && !is_reference) add_later_targets(variable, roots);
}

void add_roots(const Expr* expression, bool is_indirect, Roots& roots) {
  expression = expression->IgnoreParenCasts();
  const Call call = call_of(*expression);
  if (isa<CXXThisExpr>(expression)) {
    roots.push_back({nullptr, true});
  } else if (const auto* name = dyn_cast<DeclRefExpr>(expression)) {
    if (const auto* binding = dyn_cast<BindingDecl>(name->getDecl()))
      add_variable(*cast<VarDecl>(binding->getDecomposedDecl()), true, roots);
    if (const auto* variable = dyn_cast<VarDecl>(name->getDecl())) add_variable(*variable, is_indirect, roots);
  } else if (const auto* member = dyn_cast<MemberExpr>(expression)) {
    if (const auto* shared = dyn_cast<VarDecl>(member->getMemberDecl())) return add_variable(*shared, false, roots);
    const QualType type = member->getMemberDecl()->getType();
    add_roots(member->getBase(), member->isArrow() || type->isReferenceType() || (is_indirect && is_view(type)), roots);
  } else if (const auto* element = dyn_cast<ArraySubscriptExpr>(expression)) {
    add_roots(element->getBase(), true, roots);
  } else if (const auto* unary = dyn_cast<UnaryOperator>(expression)) {
    add_roots(unary->getSubExpr(), unary->getOpcode() == UO_Deref || (is_indirect && unary->getOpcode() != UO_AddrOf),
              roots);
  } else if (const auto* choice = dyn_cast<ConditionalOperator>(expression)) {
    for (const Expr* side : {choice->getTrueExpr(), choice->getFalseExpr()}) add_roots(side, is_indirect, roots);
  } else if (isa<BinaryOperator, InitListExpr, CXXBindTemporaryExpr>(expression) || call.callee != nullptr) {
    // What is not a new object comes from the operands: a method's from its object.
    if (!expression->isGLValue() && !is_view(expression->getType())) return;
    if (call.object != nullptr) return add_roots(call.object, true, roots);
    for (const Stmt* part : parts_of(*expression)) {
      const auto* operand = cast<Expr>(part);
      if (!operand->getType()->isFunctionPointerType() && (operand->isGLValue() || is_view(operand->getType())))
        add_roots(operand, is_view(operand->getType()), roots);
    }
  }
}

// Assigning one of these makes it stand for another variable or graph.
bool is_handle(QualType type) { return is_class(type, "ingot", {"Variable", "Graph", "Function"}); }

// Whether a change to an object of this type is one that a trace follows, or is an effect on the host.
bool is_free_to_change(QualType type) {
  type = type.getNonReferenceType();
  const CXXRecordDecl* record = type->getAsCXXRecordDecl();
  return type.isConstQualified() || type->isFunctionType() || holds_only_tensors(type) ||
         (record != nullptr && ((is_in_namespace(*record, "ingot") && !is_handle(type)) || record->isLambda())) ||
         is_class(type, "std", {"basic_ostream", "basic_ofstream", "basic_ios", "ios_base"}) ||
         (record != nullptr && is_named(*record, {"_IO_FILE", "__sFILE"}));
}

// A method that has a const twin, as `begin` and `operator[]` do, only gives access.
bool changes_its_object(const CXXMethodDecl& method) {
  return !method.isConst() && !method.isStatic() &&
         llvm::none_of(method.getParent()->lookup(method.getDeclName()), [](const NamedDecl* other) {
           const auto* twin = dyn_cast_or_null<CXXMethodDecl>(other->getAsFunction());
           return twin != nullptr && twin->isConst();
         });
}

// A template's `T&&` takes a variable as `int&`, though it only passes it on.
bool is_forwarded(const FunctionDecl& callee, unsigned index) {
  const FunctionDecl* pattern = callee.getPrimaryTemplate() ? callee.getPrimaryTemplate()->getTemplatedDecl() : nullptr;
  if (pattern == nullptr || pattern->getNumParams() == 0) return false;
  const QualType type = pattern->getParamDecl(std::min(index, pattern->getNumParams() - 1))->getType();
  return type.getNonPackExpansionType()->isRValueReferenceType();
}

bool writes_through_iterators(const NamedDecl& callee) {
  // clang-format off
  return is_named(callee, {
      "adjacent_difference", "copy", "copy_backward", "copy_if", "copy_n", "exclusive_scan", "fill", "fill_n",
      "generate", "generate_n", "inclusive_scan", "iota", "iter_swap", "make_heap", "merge", "move_backward",
      "next_permutation", "nth_element", "partial_sort", "partial_sum", "partition", "pop_heap", "prev_permutation",
      "push_heap", "remove", "remove_if", "replace", "replace_if", "reverse", "reverse_copy", "rotate", "rotate_copy",
      "shift_left", "shift_right", "shuffle", "sort", "sort_heap", "stable_partition", "stable_sort", "swap",
      "swap_ranges", "transform", "unique"});
  // clang-format on
}

QualType element_type(QualType iterator) {
  if (iterator->isPointerType()) return iterator->getPointeeType();
  const CXXRecordDecl* record = iterator->getAsCXXRecordDecl();
  return record->field_empty() || !is_view(record->field_begin()->getType())
             ? iterator
             : element_type(record->field_begin()->getType().getNonReferenceType());
}

// The algorithms of std::ranges are objects.
const VarDecl* algorithm_object(const Call& call) {
  const auto* name = call.object != nullptr ? dyn_cast<DeclRefExpr>(call.object->IgnoreParenImpCasts()) : nullptr;
  const auto* variable = name != nullptr ? dyn_cast<VarDecl>(name->getDecl()) : nullptr;
  const bool is_called = call.callee != nullptr && call.callee->getOverloadedOperator() == OO_Call;
  return is_called && variable != nullptr && is_in_namespace(*variable, "std") ? variable : nullptr;
}

// An argument of an algorithm, which is a container or leads into one.
void add_elements(const Expr* argument, Roots& roots) {
  const QualType type = argument->getType();
  if (is_view(type) ? !is_free_to_change(element_type(type)) : !is_free_to_change(type))
    add_roots(argument, is_view(type), roots);
}

Roots changed_by_algorithm(const VarDecl& algorithm, const Call& call) {
  Roots roots;
  if (!writes_through_iterators(algorithm)) return roots;
  const bool swaps = is_named(algorithm, {"swap"});
  for (const Expr* argument : call.arguments) {
    if (swaps || !(is_vector_of_tensors(argument->getType()) || is_number(argument->getType())))
      add_elements(argument, roots);
  }
  return roots;
}

Roots changed_by_library(const Call& call) {
  if (const VarDecl* algorithm = algorithm_object(call)) return changed_by_algorithm(*algorithm, call);
  Roots roots;
  const FunctionDecl& callee = *call.callee;
  if (has_hidden_state(callee)) roots.push_back({.library = &callee});
  if (call.object != nullptr && callee.getOverloadedOperator() == OO_Equal && is_handle(call.object->getType()) &&
      is_handle(callee.getParamDecl(0)->getType()))
    add_roots(call.object, false, roots);
  if (is_in_namespace(callee, "ingot") ||
      is_named(callee, {"get", "tie", "begin", "end", "data", "ref", "addressof", "as_const"}))
    return roots;
  if (const auto* method = dyn_cast<CXXMethodDecl>(&callee); call.object != nullptr && changes_its_object(*method)) {
    const QualType type = call.object->getType();
    if (!is_free_to_change(type->isPointerType() ? type->getPointeeType() : type))
      add_roots(call.object, type->isPointerType() || call.object->IgnoreParenImpCasts()->isPRValue(), roots);
  }
  for (unsigned i = 0; i < call.arguments.size() && i < callee.getNumParams(); ++i) {
    const QualType type = callee.getParamDecl(i)->getType();
    if (type->isReferenceType()) {
      const bool only_views = isa<CXXConstructorDecl>(callee) && type->isLValueReferenceType();
      if (!is_free_to_change(type) && !is_forwarded(callee, i) && !only_views)
        add_roots(call.arguments[i], false, roots);
    } else if (is_view(type) && (writes_through_iterators(callee) || callee.isExternC())) {
      if (!is_free_to_change(element_type(type))) add_roots(call.arguments[i], true, roots);
    }
  }
  return roots;
}

Roots changed_by_operator(const Stmt& statement) {
  Roots roots;
  if (const auto* binary = dyn_cast<BinaryOperator>(&statement); binary != nullptr && binary->isAssignmentOp())
    add_roots(binary->getLHS(), false, roots);
  if (const auto* unary = dyn_cast<UnaryOperator>(&statement); unary != nullptr && unary->isIncrementDecrementOp())
    add_roots(unary->getSubExpr(), false, roots);
  return roots;
}

bool belongs_to(const VarDecl& variable, const Function& function) {
  return variable.hasLocalStorage() && owner_of(variable) == &function.declaration;
}

// Whether a call that names no function, or a virtual one, may run this.
bool may_run(const Function& candidate, const Stmt& statement, const Call& call) {
  const auto* method = dyn_cast_or_null<CXXMethodDecl>(call.callee);
  const auto* own = dyn_cast<CXXMethodDecl>(&candidate.declaration);
  const bool is_virtual = own != nullptr && own->isVirtual();
  if (method != nullptr && method->isVirtual()) return is_virtual && own->getDeclName() == method->getDeclName();
  const bool is_unnamed = call.callee == nullptr ? isa<CallExpr>(statement)
                                                 : call.callee->getOverloadedOperator() == OO_Call && call.object &&
                                                       is_class(call.object->getType(), "std", {"function"});
  return is_unnamed && !is_virtual && candidate.declaration.getNumParams() == call.arguments.size() &&
         (call.callee != nullptr || own == nullptr || own->getParent()->isCapturelessLambda());
}

}  // namespace

bool assigns_vector(const Stmt& statement) {
  const Call call = call_of(statement);
  return call.object != nullptr && isa<CXXOperatorCallExpr>(statement) &&
         call.callee->getOverloadedOperator() == OO_Equal && is_vector_of_tensors(call.object->getType());
}

Changes::Changes(const Program& program) : program_(program) {
  for (const Function& function : program.functions) changes_[&function] = {};
  for (bool has_grown = true; std::exchange(has_grown, false);) {
    for (const Function& function : program.functions) {
      std::vector<Change> found = find(function);
      has_grown = has_grown || found.size() > changes_[&function].size();
      changes_[&function] = std::move(found);
    }
  }
}

std::vector<Change> Changes::find(const Function& function) const {
  std::vector<Change> all;
  for (const Stmt* statement : function.statements) {
    if (assigns_vector(*statement)) continue;
    std::vector<Change> found;
    const Call call = call_of(*statement);
    const Function* callee = program_.find(call.callee);
    const bool is_library = call.callee != nullptr && callee == nullptr;
    for (const Root& root : is_library ? changed_by_library(call) : changed_by_operator(*statement))
      found.push_back({root, statement, cast<Expr>(statement)->getExprLoc()});
    if (callee != nullptr) add_call(*callee, call, *statement, found);
    if (const Function* destructor = program_.find(destructor_of(*statement)))
      add_call(*destructor, {.object = cast<Expr>(statement)}, *statement, found);
    for (const Function* candidate : program_.indirect) {
      if (may_run(*candidate, *statement, call)) add_call(*candidate, call, *statement, found);
    }
    // A library runs the function objects that it is given, unless it is only to store them.
    if (is_library && (call.object == nullptr || algorithm_object(call)) && !isa<CXXConstructorDecl>(call.callee)) {
      for (const Expr* argument : call.arguments) {
        for (const FunctionDecl* passed : call_operators_of(argument->getType())) {
          if (const Function* inner = program_.find(passed)) add_callback(*inner, *argument, call, *statement, found);
        }
      }
    }
    std::set<Root> seen;
    llvm::copy_if(found, std::back_inserter(all),
                  [&](const Change& change) { return seen.insert(change.root).second; });
  }
  return all;
}

void Changes::add_callback(const Function& callback, const Expr& object, const Call& call, const Stmt& statement,
                           std::vector<Change>& found) const {
  add_call(callback, {.object = &object}, statement, found);
  // Its parameters refer into the call's other arguments.
  for (const Change& change : in(callback)) {
    const auto* parameter = dyn_cast_or_null<ParmVarDecl>(change.root.variable);
    if (parameter == nullptr || !change.root.is_indirect || !belongs_to(*parameter, callback)) continue;
    Roots roots;
    for (const Expr* argument : call.arguments) {
      if (argument != &object) add_elements(argument, roots);
    }
    for (const Root& root : roots) found.push_back({root, &statement, change.origin});
  }
}

void Changes::add_call(const Function& callee, const Call& call, const Stmt& statement,
                       std::vector<Change>& found) const {
  const auto* method = dyn_cast<CXXMethodDecl>(&callee.declaration);
  const bool is_lambda = method != nullptr && method->getParent()->isLambda();
  for (const Change& change : in(callee)) {
    Roots roots;
    const VarDecl* variable = change.root.variable;
    if (variable == nullptr ? is_lambda || change.root.library != nullptr : !belongs_to(*variable, callee)) {
      roots.push_back(change.root);
    } else if (variable == nullptr) {
      if (call.object != nullptr) add_roots(call.object, true, roots);
    } else if (const auto* parameter = dyn_cast<ParmVarDecl>(variable); parameter && change.root.is_indirect) {
      const unsigned index = parameter->getFunctionScopeIndex();
      if (index < call.arguments.size()) add_roots(call.arguments[index], is_view(parameter->getType()), roots);
    }
    for (const Root& root : roots) found.push_back({root, &statement, change.origin});
  }
}

}  // namespace ingot::capture
