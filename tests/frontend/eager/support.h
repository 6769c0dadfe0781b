// What the tests of <ingot/ingot.h> share. They see only that header, as a user's program does.
#pragma once

#include <doctest/doctest.h>
#include <ingot/ingot.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <fstream>
#include <sstream>

using namespace ingot;

using Reals = std::vector<double>;

inline Reals reals(const Tensor& tensor) { return tensor.to_vector<double>(); }

inline void check_near(const Tensor& actual, const Reals& expected, double tolerance = 1e-5) {
  const Reals found = reals(actual);
  REQUIRE(found.size() == expected.size());
  for (std::size_t i = 0; i < found.size(); ++i) CHECK(found[i] == doctest::Approx(expected[i]).epsilon(tolerance));
}

#define CHECK_ERROR(expression, text) CHECK_THROWS_WITH_AS(expression, doctest::Contains(text), Error)

class Folder {
 public:
  Folder() : path_((std::filesystem::temp_directory_path() / "ingot-eager-XXXXXX").string()) {
    REQUIRE(mkdtemp(path_.data()) != nullptr);
  }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() { std::filesystem::remove_all(path_); }

  std::string operator/(const std::string& name) const { return path_ + "/" + name; }

  std::string write(const std::string& name, const std::string& text) const {
    std::ofstream(*this / name) << text;
    return *this / name;
  }

  std::string read(const std::string& name) const {
    std::ostringstream text;
    text << std::ifstream(*this / name).rdbuf();
    return text.str();
  }

 private:
  std::string path_;
};

// All that the work writes to standard output.
inline std::string output_of(const std::function<void()>& work) {
  const Folder folder;
  std::fflush(stdout);
  const int saved = dup(STDOUT_FILENO);
  {
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen((folder / "out").c_str(), "w"), std::fclose);
    const std::shared_ptr<void> restorer(nullptr, [&](void*) {
      std::fflush(stdout);
      dup2(saved, STDOUT_FILENO);
      close(saved);
    });
    dup2(fileno(file.get()), STDOUT_FILENO);
    work();
  }
  return folder.read("out");
}
