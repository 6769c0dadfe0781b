// Standard output, and the messages and progress line on standard error.
#pragma once

#include <exception>
#include <string>

namespace ingot::cli {

// On a terminal, keeps one line up to date with the step and the time taken, once that is long enough to notice.
// An empty step removes the line, and so does either function below.
void show_progress(const std::string& step);
bool shows_progress();  // Whether standard error is such a terminal.

void write_output(std::string_view text);
void write_message(const std::string& text);  // Adds a newline.

std::string describe_bug(const std::exception& error);

}  // namespace ingot::cli
