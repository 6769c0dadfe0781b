// Joins a file and the headers that were rewritten into one source.
#pragma once

#include <clang/Lex/PPCallbacks.h>

#include "frontend/cpp/capture/edits.h"

namespace ingot::capture {

struct Inclusion {
  CharSourceRange directive;
  FileEntryRef file;
  FileID entered;  // Not valid if the file was passed over, having been read before.
};

// Notes each of the user's headers as the preprocessor meets it.
std::unique_ptr<PPCallbacks> record_inclusions(const SourceManager& sources, std::vector<Inclusion>& inclusions);

// The main file with its edits. #line directives keep every place as it was.
std::string join_sources(const SourceManager& sources, const std::vector<Inclusion>& inclusions, Edits& edits);

}  // namespace ingot::capture
