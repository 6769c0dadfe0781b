#include "tools/cli/terminal.h"

#include <chrono>
#include <cstdio>
#include <mutex>
#include <thread>

#include "compiler/support/error.h"
#include "tools/cli/host.h"
#include "tools/driver/process.h"

namespace ingot::cli {
namespace {

using Clock = std::chrono::steady_clock;

class ProgressLine {
 public:
  ProgressLine() {
    if (!shows_progress()) return;
    std::thread([this] {
      while (true) {
        std::this_thread::sleep_for(std::chrono::milliseconds(250));
        draw();
      }
    }).detach();
  }

  void set(const std::string& step) {
    const std::lock_guard lock(mutex_);
    if (step_.empty()) start_ = Clock::now();
    step_ = step;
    if (step.empty() && drawn_) std::fputs(kErase, stderr);
    drawn_ = drawn_ && !step.empty();
  }

 private:
  static constexpr const char* kErase = "\r\x1b[K";

  void draw() {
    const std::lock_guard lock(mutex_);
    const auto seconds = std::chrono::duration_cast<std::chrono::seconds>(Clock::now() - start_).count();
    if (step_.empty() || seconds < 1) return;
    std::fputs(fmt::format("{}{}... {} s", kErase, step_, seconds).c_str(), stderr);
    drawn_ = true;
  }

  std::mutex mutex_;
  std::string step_;
  Clock::time_point start_;
  bool drawn_ = false;
};

}  // namespace

bool shows_progress() { return is_terminal(stderr) && environment_variable("TERM") != "dumb"; }

void show_progress(const std::string& step) {
  static auto* const line = new ProgressLine;  // Never destroyed: its thread outlives main.
  line->set(step);
}

void write_output(std::string_view text) {
  show_progress({});
  std::fwrite(text.data(), 1, text.size(), stdout);
}

void write_message(const std::string& text) {
  show_progress({});
  std::fflush(stdout);
  std::fputs((text + "\n").c_str(), stderr);
}

std::string describe_bug(const std::exception& error) {
  return "ingot: " + format_report("internal error", error.what(),
                                   "this is a bug in Ingot: please report it, with the model and the command", nullptr);
}

}  // namespace ingot::cli
