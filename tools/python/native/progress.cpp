// Long work, which shows its progress and can be interrupted.
#include <chrono>
#include <mutex>
#include <vector>

#include "tools/driver/worker.h"
#include "tools/python/native/native.h"

namespace ingot::python {

void run_with_progress(nb::handle progress, const std::function<void(const Listener&, const Listener&)>& work) {
  std::mutex mutex;
  std::string step;
  std::vector<std::string> reports;
  const Listener on_step = [&](const std::string& text) {
    throw_if_stopped();
    const std::lock_guard lock(mutex);
    step = text;
  };
  const Listener on_report = [&](const std::string& text) {
    const std::lock_guard lock(mutex);
    reports.push_back(text);
  };
  std::stop_source stop;
  Worker worker([&] { work(on_step, on_report); }, stop.get_token());
  try {
    for (bool is_done = false; !is_done;) {
      std::string latest;
      std::vector<std::string> arrived;
      {
        const nb::gil_scoped_release release;
        is_done = worker.result.wait_for(std::chrono::milliseconds(50)) == std::future_status::ready;
        const std::lock_guard lock(mutex);
        latest = step;
        arrived.swap(reports);
      }
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
      if (!latest.empty()) progress.attr("step")(as_text(latest));
      for (const std::string& report : arrived) progress.attr("report")(as_text(report));
    }
  } catch (...) {
    const nb::gil_scoped_release release;
    stop.request_stop();
    worker.result.wait();
    throw;
  }
  worker.result.get();
}

}  // namespace ingot::python
