#include "frontend/cpp/capture/edits.h"

#include <clang/Basic/SourceManager.h>
#include <clang/Lex/Lexer.h>

namespace ingot::capture {
namespace {

// The statement that another ends with, if it does.
const Stmt* last_part(const Stmt& statement) {
  if (const auto* branch = dyn_cast<IfStmt>(&statement))
    return branch->getElse() ? branch->getElse() : branch->getThen();
  if (const auto* label = dyn_cast<SwitchCase>(&statement)) return label->getSubStmt();
  if (const auto* label = dyn_cast<LabelStmt>(&statement)) return label->getSubStmt();
  if (const auto* marked = dyn_cast<AttributedStmt>(&statement)) return marked->getSubStmt();
  return isa<WhileStmt, ForStmt, CXXForRangeStmt, SwitchStmt>(statement) ? body_of(statement) : nullptr;
}

}  // namespace

Span Edits::span(SourceRange tokens) const {
  const SourceManager& sources = program_.context.getSourceManager();
  const CharSourceRange range =
      Lexer::makeFileCharRange(CharSourceRange::getTokenRange(tokens), sources, program_.context.getLangOpts());
  if (range.isInvalid()) return {};
  return {sources.getFileID(range.getBegin()), sources.getFileOffset(range.getBegin()),
          sources.getFileOffset(range.getEnd())};
}

Span Edits::statement(const Stmt& statement) const {
  const Stmt* last = &statement;
  while (const Stmt* part = last_part(*last)) last = part;
  Span whole = span({statement.getBeginLoc(), last->getEndLoc()});
  if (!whole.is_valid() || isa<CompoundStmt, DeclStmt, NullStmt, CXXTryStmt>(last)) return whole;
  const SourceManager& sources = program_.context.getSourceManager();
  Token next;
  const bool failed = Lexer::getRawToken(sources.getComposedLoc(whole.file, whole.end), next, sources,
                                         program_.context.getLangOpts(), true);
  const std::optional<Token> token = failed || next.is(tok::comment)
                                         ? Lexer::findNextToken(sources.getExpansionRange(last->getEndLoc()).getEnd(),
                                                                sources, program_.context.getLangOpts())
                                         : next;
  if (token && token->is(tok::semi)) whole.end = sources.getFileOffset(token->getEndLoc());
  return whole;
}

std::string Edits::text(const Span& span) const {
  if (!span.is_valid()) return {};
  std::string text = program_.context.getSourceManager().getBufferData(span.file).slice(span.begin, span.end).str();
  std::ranges::replace(text, '\n', ' ');
  return text;
}

bool Edits::is_new(const Span& span, const std::string& text) {
  if (span.is_valid() && span.begin <= span.end) return made_.emplace(span.file, span.begin, span.end, text).second;
  program_.error(subject,
                 "this depends on a tensor, and cannot be rewritten inside a macro; write it out, or use a "
                 "function (ingot::assert_ for an assertion)");
  return false;
}

void Edits::wrap(const Span& span, const std::string& before, const std::string& after) {
  if (!is_new(span, before + '\n' + after)) return;
  const std::int64_t extent = span.end - span.begin, order = std::ssize(made_);
  if (extent == 0) return void(edits_[span.file].insert({span.end, Edit::Kind::opening, 0, order, 0, before + after}));
  edits_[span.file].insert({span.begin, Edit::Kind::opening, -extent, order, 0, before});
  edits_[span.file].insert({span.end, Edit::Kind::closing, extent, -order, 0, after});
}

void Edits::replace(const Span& span, const std::string& text) {
  if (is_new(span, text))
    edits_[span.file].insert({span.begin, Edit::Kind::replacing, 0, std::ssize(made_), span.end - span.begin, text});
}

std::string Edits::apply(FileID file) const {
  const StringRef source = program_.context.getSourceManager().getBufferData(file);
  if (!touch(file)) return source.str();
  std::string result;
  unsigned done = 0;
  for (const Edit& edit : edits_.at(file)) {
    if (edit.offset < done) continue;  // What it would change is gone.
    result += source.slice(done, edit.offset);
    result += edit.text;
    result.append(source.substr(edit.offset, edit.length).count('\n'), '\n');
    done = edit.offset + edit.length;
  }
  return result + source.substr(done).str();
}

}  // namespace ingot::capture
