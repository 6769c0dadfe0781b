#include "frontend/cpp/capture/includes.h"

#include <clang/Basic/SourceManager.h>
#include <llvm/Support/Regex.h>

namespace ingot::capture {
namespace {

class Recorder : public PPCallbacks {
 public:
  Recorder(const SourceManager& sources, std::vector<Inclusion>& inclusions)
      : sources_(sources), inclusions_(inclusions) {}

  void InclusionDirective(SourceLocation hash, const Token&, StringRef, bool, CharSourceRange name,
                          OptionalFileEntryRef file, StringRef, StringRef, const Module*, bool,
                          SrcMgr::CharacteristicKind kind) override {
    if (!file || SrcMgr::isSystem(kind)) return;
    inclusions_.push_back({CharSourceRange::getCharRange(hash, sources_.getExpansionRange(name).getEnd()), *file, {}});
  }

  void LexedFileChanged(FileID entered, LexedFileChangeReason reason, SrcMgr::CharacteristicKind, FileID,
                        SourceLocation) override {
    if (reason == LexedFileChangeReason::EnterFile && !inclusions_.empty() &&
        sources_.getFileEntryRefForID(entered) == inclusions_.back().file)
      inclusions_.back().entered = entered;
  }

 private:
  const SourceManager& sources_;
  std::vector<Inclusion>& inclusions_;
};

std::string line_directive(unsigned line, StringRef file) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  (stream << "#line " << line << " \"").write_escaped(file) << "\"";
  return text;
}

class Joiner {
 public:
  Joiner(const SourceManager& sources, const std::vector<Inclusion>& inclusions, Edits& edits)
      : sources_(sources), inclusions_(inclusions), edits_(edits) {
    // A header that includes a rewritten one would bring its old text back, so it is joined in too.
    for (std::size_t known = -1; std::exchange(known, joined_.size()) != joined_.size();) {
      for (const Inclusion& each : inclusions) {
        if (edits.touch(each.entered)) joined_.insert(&each.file.getFileEntry());
        if (joined_.contains(&each.file.getFileEntry())) joined_.insert(sources.getFileEntryForID(includer(each)));
      }
    }
  }

  std::string text_of(FileID file) {
    for (const Inclusion& each : inclusions_) {
      if (includer(each) != file) continue;
      const StringRef source = sources_.getBufferData(file);
      const unsigned begin = sources_.getFileOffset(each.directive.getBegin());
      const unsigned name_end = sources_.getFileOffset(each.directive.getEnd());
      const bool is_by_macro = source[name_end - 1] != '"' && source[name_end - 1] != '>';
      const Span span{file, begin, is_by_macro ? static_cast<unsigned>(source.find('\n', name_end)) : name_end};
      if (!joined_.contains(&each.file.getFileEntry())) {
        edits_.replace(span, "#include \"" + each.file.getFileEntry().tryGetRealPathName().str() + "\"");
      } else if (each.entered.isInvalid()) {
        edits_.replace(span, "");
      } else {
        const unsigned line = sources_.getLineNumber(file, begin);
        edits_.replace(span, text_of(each.entered) + "\n" + line_directive(line, name_of(file)) + "\n");
      }
    }
    std::string text = edits_.apply(file);
    if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
    return line_directive(1, name_of(file)) + "\n" +
           llvm::Regex("^[ \t]*#[ \t]*pragma[ \t]+once", llvm::Regex::Newline).sub("", text);
  }

 private:
  FileID includer(const Inclusion& inclusion) const { return sources_.getFileID(inclusion.directive.getBegin()); }
  StringRef name_of(FileID file) const { return sources_.getFileEntryRefForID(file)->getName(); }

  const SourceManager& sources_;
  const std::vector<Inclusion>& inclusions_;
  Edits& edits_;
  std::set<const FileEntry*> joined_;
};

}  // namespace

std::unique_ptr<PPCallbacks> record_inclusions(const SourceManager& sources, std::vector<Inclusion>& inclusions) {
  return std::make_unique<Recorder>(sources, inclusions);
}

std::string join_sources(const SourceManager& sources, const std::vector<Inclusion>& inclusions, Edits& edits) {
  return Joiner(sources, inclusions, edits).text_of(sources.getMainFileID());
}

}  // namespace ingot::capture
