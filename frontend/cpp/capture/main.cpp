// ingot-capture MODEL SOURCE HEADERS [COMPILER FLAG...]
// Rewrites the C++ file MODEL into SOURCE, and lists the user's headers in HEADERS, each ended by a zero byte. `ingot`
// runs this, so that no other program links Clang.
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/FrontendAction.h>
#include <clang/Lex/Preprocessor.h>
#include <clang/Tooling/Tooling.h>

#include "frontend/cpp/capture/includes.h"
#include "frontend/cpp/capture/refusals.h"
#include "frontend/cpp/capture/rewrite.h"

namespace ingot::capture {
namespace {

struct Captured {
  std::vector<Inclusion> inclusions;
  std::string source, headers;
};

class Consumer : public ASTConsumer {
 public:
  explicit Consumer(Captured& captured) : captured_(captured) {}

  void HandleTranslationUnit(ASTContext& context) override {
    if (context.getDiagnostics().hasErrorOccurred()) return;
    const Program program(context);
    const Changes changes(program);
    const Plan plan(program, changes);
    report_refusals(program, changes, plan);
    if (context.getDiagnostics().hasErrorOccurred()) return;

    Edits edits(program);
    rewrite_statements(program, plan, edits);
    rewrite_expressions(program, plan, edits);
    // The program that traces the graphs has a main of its own.
    if (program.main != nullptr) {
      edits.subject = program.main->getLocation();
      edits.replace(edits.span(program.main->getSourceRange()), "");
    }
    captured_.source =
        "#include <ingot/capture.h>\n" + join_sources(context.getSourceManager(), captured_.inclusions, edits);
    for (const Inclusion& each : captured_.inclusions) captured_.headers += each.file.getName().str() + '\0';
  }

 private:
  Captured& captured_;
};

class Action : public ASTFrontendAction {
 public:
  explicit Action(Captured& captured) : captured_(captured) {}

  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance& compiler, StringRef) override {
    compiler.getPreprocessor().addPPCallbacks(record_inclusions(compiler.getSourceManager(), captured_.inclusions));
    return std::make_unique<Consumer>(captured_);
  }

 private:
  Captured& captured_;
};

bool write(const std::string& path, const std::string& text) {
  llvm::Error error = llvm::writeToOutput(path, [&](llvm::raw_ostream& stream) {
    stream << text;
    return llvm::Error::success();
  });
  if (!error) return true;
  llvm::errs() << "error: " << llvm::toString(std::move(error)) << "\n";
  return false;
}

int run(const std::vector<std::string>& words) {
  if (words.size() < 3) {
    llvm::errs() << "usage: ingot-capture MODEL SOURCE HEADERS [COMPILER FLAG...]\n"
                    "`ingot` runs this for a .cpp model. To see its work: ingot show MODEL --format cpp\n";
    return 2;
  }
  std::vector<std::string> command = {INGOT_CLANG, "-fsyntax-only", "-w", "-resource-dir", INGOT_CLANG_RESOURCES};
  command.insert(command.end(), words.begin() + 3, words.end());
  command.insert(command.end(), {"-xc++", words[0]});
  Captured captured;
  const llvm::IntrusiveRefCntPtr<FileManager> files(new FileManager({}));
  if (!tooling::ToolInvocation(command, std::make_unique<Action>(captured), files.get()).run()) return 1;
  return write(words[1], captured.source) && write(words[2], captured.headers) ? 0 : 1;
}

}  // namespace
}  // namespace ingot::capture

int main(int count, char** words) { return ingot::capture::run({words + 1, words + count}); }
