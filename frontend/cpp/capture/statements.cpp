// Each part of a rewritten statement becomes a lambda, so a jump out of one becomes a call. The text is that of the
// template, if there is one, and serves all its instances.
#include <clang/AST/ASTLambda.h>
#include <clang/AST/Attr.h>
#include <clang/Basic/SourceManager.h>
#include <llvm/ADT/StringExtras.h>

#include "frontend/cpp/capture/rewrite.h"

namespace ingot::capture {
namespace {

using Instances = std::vector<const Function*>;
using Statements = std::vector<const Stmt*>;

bool mentions_tensor(const Function& function) {
  return llvm::any_of(function.statements, [](const Stmt* statement) {
    const auto* expression = dyn_cast<Expr>(statement);
    return expression != nullptr && !expression->getType().isNull() && is_tensor(expression->getType());
  });
}

class StatementRewriter {
 public:
  StatementRewriter(const Program& program, const Plan& plan, Edits& edits, const Instances& instances)
      : program_(program),
        plan_(plan),
        edits_(edits),
        instances_(instances),
        function_(instances.front()->pattern()),
        returns_number_(plan.dependence.has(&function_.declaration)) {}

  void run() {
    choose();
    const Span whole = edits_.statement(*function_.body);
    const bool is_lambda = isLambdaCallOperator(&function_.declaration);
    const bool can_locate =
        whole.is_valid() && edits_.text(whole).starts_with('{') && (is_lambda || !function_.declaration.isConstexpr());
    if (chosen_.empty() && !(can_locate && llvm::any_of(instances_, [](auto* one) { return mentions_tensor(*one); })))
      return;
    edits_.subject = function_.body->getBeginLoc();
    const auto* body = dyn_cast<CompoundStmt>(function_.body);
    if (body == nullptr) return program_.error(edits_.subject, "a function-try-block cannot be captured");
    const std::string result = rewrites_returns_ ? result_type() : "";
    const std::string flow = result.empty() ? "Flow" : "Returning<" + result + ">";
    edits_.replace(edits_.span(body->getLBracLoc()), "{ ingot::capture::" + flow + " ingot_flow;");
    if (!result.empty()) edits_.replace(edits_.span(body->getRBracLoc()), "return ingot_flow.result(); }");
    rewrite(*body);
  }

 private:
  // What depends on a tensor is rewritten, and so is a jump out of that, and each loop or switch that the jump leaves.
  void choose() {
    for (const Stmt* statement : function_.statements) {
      const SourceLocation place = statement->getBeginLoc();
      if (!isa<Expr>(statement) && (plan_.branches.contains(place) || plan_.loops.contains(place)))
        chosen_.insert(statement);
    }
    rewrites_returns_ = returns_number_;
    for (std::size_t known = -1; std::exchange(known, chosen_.size()) != chosen_.size();) {
      for (const Stmt* jump : function_.statements) {
        if (!is_jump(*jump)) continue;
        const Statements left = path_of(*jump);
        const bool is_return = isa<ReturnStmt>(jump);
        if (!(is_return && rewrites_returns_) && llvm::none_of(left, [&](auto* at) { return chosen_.contains(at); }))
          continue;
        rewrites_returns_ = rewrites_returns_ || is_return;
        chosen_.insert(jump);
        for (const Stmt* at : left) {
          if (is_loop(*at) || isa<SwitchStmt>(at)) chosen_.insert(at);
        }
      }
    }
  }

  // The statements around a jump, out to its target.
  Statements path_of(const Stmt& jump) const {
    Statements path;
    const Stmt* target = function_.target_of(jump);
    for (const Stmt* at = &jump; at != target && function_.parent(*at) != nullptr;)
      path.push_back(at = function_.parent(*at));
    return path;
  }

  bool may_jump_out(const Stmt& statement) const {
    return llvm::any_of(chosen_, [&](const Stmt* jump) {
      if (!is_jump(*jump) || !function_.contains(&statement, *jump)) return false;
      const Stmt* target = function_.target_of(*jump);
      return target == nullptr || !function_.contains(&statement, *target);
    });
  }

  // As it can be written inside the function, or nothing for void.
  std::string result_type() {
    const ASTContext& context = program_.context;
    PrintingPolicy policy = context.getPrintingPolicy();
    policy.SuppressUnwrittenScope = true;
    policy.PrintCanonicalTypes = true;
    std::set<std::string> names;
    const SourceLocation place = function_.declaration.getLocation();
    for (const Function* instance : instances_) {
      const QualType type = instance->declaration.getReturnType();
      if (type->isVoidType()) return {};
      const bool can_differ = llvm::any_of(plan_.paths.at(instance).uncertain_jumps,
                                           [](const Stmt* jump) { return isa<ReturnStmt>(jump); });
      const bool can_join = returns_number_ || holds_only_tensors(type) || is_vector_of_tensors(type);
      if (type->isReferenceType() || (can_differ && !can_join)) {
        program_.error(place,
                       "a tensor decides where this function returns, so it must return tensors or a number by "
                       "value, not " +
                           type.getAsString(policy));
      }
      names.insert(type.getCanonicalType().getUnqualifiedType().getAsString(policy));
    }
    std::string name = *names.begin();
    if (const Span written = written_result(function_.declaration); written.is_valid()) {
      name = edits_.text(written);
    } else if (names.size() > 1) {
      program_.error(place, "a tensor decides where this template returns, so it must declare its return type");
    }
    if (!returns_number_) return name;
    for (const FunctionDecl* declaration : function_.declaration.redecls()) {
      if (const Span written = written_result(*declaration); written.is_valid())
        edits_.wrap(written, "ingot::capture::Scalar<", ">");
    }
    return "ingot::capture::Scalar<" + name + ">";
  }

  Span written_result(const FunctionDecl& declaration) const {
    const FunctionTypeLoc type = declaration.getFunctionTypeLoc();
    if (!type || type.getReturnLoc().getType()->getContainedAutoType() != nullptr) return {};
    return edits_.span(type.getReturnLoc().getSourceRange());
  }

  void rewrite(const Stmt& statement) {
    if (isa<Expr, DeclStmt>(statement)) return;
    if (const auto* block = dyn_cast<CompoundStmt>(&statement))
      return sequence({block->body_begin(), block->body_end()});
    // A pragma has to start its line, and to be followed by a loop.
    if (const auto* marked = dyn_cast<AttributedStmt>(&statement);
        marked && hasSpecificAttr<LoopHintAttr>(marked->getAttrs())) {
      const Span hint = edits_.statement(*marked).until(edits_.statement(*marked->getSubStmt()));
      if (hint.is_valid()) edits_.replace(hint, "");
    }
    if (chosen_.contains(&statement)) {
      edits_.subject = statement.getBeginLoc();
      if (is_jump(statement)) return jump(statement);
      if (const auto* choice = dyn_cast<SwitchStmt>(&statement)) return cases(*choice);
      if (const auto* branch = dyn_cast<IfStmt>(&statement)) if_else(*branch);
      if (const auto* loop = dyn_cast<WhileStmt>(&statement)) while_loop(*loop);
      if (const auto* loop = dyn_cast<ForStmt>(&statement)) for_loop(*loop);
      if (const auto* loop = dyn_cast<DoStmt>(&statement)) do_loop(*loop);
      if (const auto* loop = dyn_cast<CXXForRangeStmt>(&statement)) range_loop(*loop);
    }
    for (const Stmt* part : parts_of(statement)) rewrite(*part);
  }

  void sequence(const Statements& statements) {
    for (std::size_t i = 0; i < statements.size(); ++i) {
      const Span span = edits_.statement(*statements[i]);
      edits_.subject = statements[i]->getBeginLoc();
      if (i > 0 && may_jump_out(*statements[i - 1]))
        edits_.wrap(span.through(edits_.statement(*statements.back())), "ingot_flow.rest([&] { ", " });");
      if (span.is_valid() && statements[i]->getBeginLoc().isFileID() && !isa<SwitchCase, NullStmt>(statements[i]))
        edits_.wrap(span, location_of(*statements[i]), "");
      rewrite(*statements[i]);
    }
  }

  std::string location_of(const Stmt& statement) const {
    const unsigned column = program_.context.getSourceManager().getExpansionColumnNumber(statement.getBeginLoc());
    return "ingot_flow.at(" + std::to_string(column) + "); ";
  }

  void as_lambda(const Stmt& part, const std::string& before = "") {
    const bool is_block = isa<CompoundStmt>(part) && part.getBeginLoc().isFileID();
    edits_.wrap(edits_.statement(part), before + (is_block ? "[&] " : "[&] { " + location_of(part)),
                is_block ? "" : " }");
  }

  // Rewrites `keyword (init; condition)` up to the condition, which follows `call`.
  void open(const Stmt& statement, SourceLocation left, SourceLocation right, const Stmt* first,
            const VarDecl* variable, const std::string& call, const std::string& end) {
    const bool has_scope = first != nullptr || variable != nullptr;
    edits_.wrap(edits_.statement(statement), "", end + (has_scope ? " }" : ""));
    edits_.replace(edits_.span({statement.getBeginLoc(), left}), has_scope ? "{ " : call);
    if (variable != nullptr) {
      edits_.wrap(edits_.span(right).start(), "; " + call + variable->getNameAsString(), "");
    } else if (first != nullptr) {
      edits_.wrap(edits_.statement(*first), "", " " + call);
    }
  }

  void if_else(const IfStmt& branch) {
    open(branch, branch.getLParenLoc(), branch.getRParenLoc(), branch.getInit(), branch.getConditionVariable(),
         "ingot_flow.if_(", ");");
    keep_whole(branch.getCond());
    edits_.replace(edits_.span(branch.getRParenLoc()), ",");
    as_lambda(*branch.getThen());
    if (branch.getElse() == nullptr) return;
    edits_.replace(edits_.span(branch.getElseLoc()), ",");
    as_lambda(*branch.getElse());
  }

  // A comma would part the arguments of the call that it becomes one of.
  void keep_whole(const Expr* expression) {
    const auto* comma = dyn_cast<BinaryOperator>(expression->IgnoreUnlessSpelledInSource());
    if (comma != nullptr && comma->isCommaOp()) edits_.wrap(edits_.expression(*expression), "(", ")");
  }

  std::string loop_call(const std::string& keyword, const Stmt& loop, const VarDecl* variable) const {
    static constexpr const char* kKinds[] = {"simple", "general", "endless", "unrolled"};
    if (variable != nullptr)
      program_.error(variable->getLocation(), "a captured loop cannot declare a variable in its condition");
    const auto kind = plan_.loops.find(loop.getBeginLoc());
    const auto carried = plan_.carried.find(loop.getBeginLoc());
    return "ingot_flow." + keyword + "_(ingot::capture::Loop::" +
           kKinds[static_cast<int>(kind != plan_.loops.end() ? kind->second : Loop::unrolled)] +
           ", ingot::capture::carry(" + (carried != plan_.carried.end() ? llvm::join(carried->second, ", ") : "") +
           "), ";
  }

  void as_test(const Expr& condition) {
    edits_.wrap(edits_.expression(condition), "[&] { return ingot::capture::truth(", "); }");
    keep_whole(&condition);
  }

  void while_loop(const WhileStmt& loop) {
    open(loop, loop.getLParenLoc(), {}, nullptr, nullptr, loop_call("while", loop, loop.getConditionVariable()), ");");
    as_test(*loop.getCond());
    edits_.replace(edits_.span(loop.getRParenLoc()), ",");
    as_lambda(*loop.getBody());
  }

  void for_loop(const ForStmt& loop) {
    const Span left = edits_.span(loop.getLParenLoc()), right = edits_.span(loop.getRParenLoc());
    const std::string call = loop_call("for", loop, loop.getConditionVariable());
    const Span first = loop.getInit() != nullptr ? edits_.statement(*loop.getInit()) : left;
    const Span step = loop.getInc() != nullptr ? edits_.expression(*loop.getInc()) : right.start();
    edits_.wrap(edits_.statement(loop), "", "); }");
    edits_.replace(edits_.span({loop.getForLoc(), loop.getLParenLoc()}), "{ ");
    if (loop.getCond() == nullptr) {
      edits_.replace(first.finish().until(step), " " + call + "[] { return true; }, [&] { ");
    } else {
      const Span condition = edits_.expression(*loop.getCond());
      edits_.wrap(condition, " " + call, "");
      if (loop.getInit() == nullptr) edits_.replace(first.finish().until(condition), "");
      as_test(*loop.getCond());
      edits_.replace(condition.finish().until(step), ", [&] { ");
    }
    edits_.replace(right, "; },");
    as_lambda(*loop.getBody());
  }

  void do_loop(const DoStmt& loop) {
    edits_.replace(edits_.span(loop.getDoLoc()), loop_call("do", loop, nullptr));
    as_lambda(*loop.getBody());
    edits_.replace(edits_.span(loop.getWhileLoc()).until(edits_.expression(*loop.getCond())), ", ");
    as_test(*loop.getCond());
  }

  void range_loop(const CXXForRangeStmt& loop) {
    edits_.wrap(edits_.statement(loop), "ingot_flow.each([&] { ", ")) break; });");
    as_lambda(*loop.getBody(), "if (!ingot_flow.pass(");
  }

  void cases(const SwitchStmt& choice) {
    const auto* body = dyn_cast<CompoundStmt>(choice.getBody());
    if (body == nullptr || (!body->body_empty() && !isa<SwitchCase>(body->body_front())))
      return program_.error(choice.getBeginLoc(), "a captured switch needs braces, and must start with a label");
    open(choice, choice.getLParenLoc(), choice.getRParenLoc(), choice.getInit(), choice.getConditionVariable(),
         "ingot_flow.switch_(", body->body_empty() ? ");" : " }}});");
    keep_whole(choice.getCond());
    edits_.replace(edits_.span(choice.getRParenLoc()), ",");
    if (!body->body_empty()) edits_.replace(edits_.span(body->getRBracLoc()), "");

    std::vector<Statements> sections;
    std::set<const SwitchCase*> labels;
    for (const Stmt* statement : body->body()) {
      if (isa<SwitchCase>(statement)) {
        std::string opening = sections.empty() ? "{{" : "}}, {{";
        for (sections.emplace_back(); const auto* label = dyn_cast<SwitchCase>(statement); opening.clear()) {
          statement = label->getSubStmt();
          labels.insert(label);
          edits_.replace(edits_.span(label->getKeywordLoc()),
                         opening + (isa<DefaultStmt>(label) ? "ingot::capture::Label()" : ""));
          edits_.replace(edits_.span(label->getColonLoc()), isa<SwitchCase>(statement) ? "," : "}, [&] {");
        }
      }
      const auto* marked = dyn_cast<AttributedStmt>(statement);
      if (marked != nullptr && hasSpecificAttr<FallThroughAttr>(marked->getAttrs())) {
        edits_.replace(edits_.statement(*marked), "");
      } else {
        sections.back().push_back(statement);
      }
    }
    for (const SwitchCase* label = choice.getSwitchCaseList(); label != nullptr; label = label->getNextSwitchCase()) {
      if (!labels.contains(label) || (isa<CaseStmt>(label) && cast<CaseStmt>(label)->caseStmtIsGNURange()))
        program_.error(label->getBeginLoc(), "a captured switch takes only single values, labelled at its top level");
    }
    for (const Statements& section : sections) sequence(section);
  }

  void jump(const Stmt& statement) {
    const Span keyword = edits_.span(statement.getBeginLoc());
    const auto* exit = dyn_cast<ReturnStmt>(&statement);
    if (statement.getBeginLoc().isMacroID()) return edits_.replace({}, "");
    if (exit == nullptr) return edits_.replace(keyword, "ingot_flow." + edits_.text(keyword) + "_()");
    const Span whole = edits_.span(exit->getSourceRange());
    if (exit->getRetValue() != nullptr && instances_.front()->declaration.getReturnType()->isVoidType()) {
      edits_.wrap(whole, "", ", ingot_flow.return_()");
      return edits_.replace(keyword, "");
    }
    edits_.wrap(whole, "", ")");
    edits_.replace(keyword, "ingot_flow.return_(");
    if (exit->getRetValue() != nullptr) keep_whole(exit->getRetValue());
  }

  const Program& program_;
  const Plan& plan_;
  Edits& edits_;
  const Instances& instances_;
  const Function function_;
  const bool returns_number_;
  bool rewrites_returns_ = false;
  std::set<const Stmt*> chosen_;
};

}  // namespace

void rewrite_statements(const Program& program, const Plan& plan, Edits& edits) {
  std::map<SourceLocation, Instances> by_text;
  for (const Function& function : program.functions) by_text[function.body->getBeginLoc()].push_back(&function);
  for (const auto& [place, instances] : by_text) StatementRewriter(program, plan, edits, instances).run();
}

}  // namespace ingot::capture
