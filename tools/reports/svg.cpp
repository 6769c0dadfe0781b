// Draws a diagram in layers, from the top down. An arrow that skips layers gets a lane of its own through them, so
// that it never runs behind a box.
#include <algorithm>

#include "tools/reports/diagram.h"

namespace ingot {
namespace {

// In pixels, for an 11 px monospace font.
constexpr double kCharacterWidth = 6.7;
constexpr double kLineHeight = 14;
constexpr double kPadding = 7;
constexpr double kColumnGap = 16;
constexpr double kLayerGap = 34;
constexpr double kMargin = 20;

// A box, or one layer's stretch of a lane.
struct Slot {
  const Box* box = nullptr;
  std::size_t layer = 0;
  std::vector<std::size_t> above;  // The slots of the layer above that lead here.
  double width = 0;
  double height = 0;
  double centre = 0;
};

struct Layer {
  std::vector<std::size_t> slots;
  double top = 0;
  double height = 0;
};

// Each box goes as high as its sources allow; one that has none goes just above its first user.
std::vector<std::size_t> assign_layers(const Diagram& diagram) {
  std::vector<std::size_t> layers(diagram.size());
  std::map<std::size_t, std::size_t> first_use;
  for (std::size_t i = 0; i < diagram.size(); ++i) {
    for (const std::size_t source : diagram[i].sources) layers[i] = std::max(layers[i], layers[source] + 1);
    for (const std::size_t source : diagram[i].sources) {
      std::size_t& use = first_use.try_emplace(source, layers[i]).first->second;
      use = std::min(use, layers[i]);
    }
  }
  for (const auto& [source, use] : first_use) {
    if (diagram[source].sources.empty()) layers[source] = use - 1;
  }
  return layers;
}

std::vector<Slot> make_slots(const Diagram& diagram) {
  const std::vector<std::size_t> layers = assign_layers(diagram);
  std::vector<Slot> slots;
  // For each box, its own slot and then those of its lane, which all its arrows share.
  std::vector<std::vector<std::size_t>> lanes(diagram.size());
  for (std::size_t i = 0; i < diagram.size(); ++i) {
    Slot slot{.box = &diagram[i], .layer = layers[i], .height = 2 * kPadding};
    for (const std::string& line : diagram[i].lines) {
      slot.width = std::max(slot.width, static_cast<double>(width_of(line)) * kCharacterWidth + 2 * kPadding);
      slot.height += kLineHeight;
    }
    for (const std::size_t source : diagram[i].sources) {
      std::vector<std::size_t>& lane = lanes[source];
      while (layers[source] + lane.size() < layers[i]) {
        slots.push_back({.layer = layers[source] + lane.size(), .above = {lane.back()}});
        lane.push_back(slots.size() - 1);
      }
      slot.above.push_back(lane[layers[i] - layers[source] - 1]);
    }
    lanes[i] = {slots.size()};
    slots.push_back(std::move(slot));
  }
  return slots;
}

// Puts each slot as near as it can be to the mean of those above it. Neighbours that would overlap join into a run,
// which sits where its members want to be on average.
void place_layer(std::vector<std::size_t> order, std::vector<Slot>& slots) {
  for (const std::size_t i : order) {
    for (const std::size_t j : slots[i].above) slots[i].centre += slots[j].centre / std::ssize(slots[i].above);
  }
  std::ranges::stable_sort(order, {}, [&](std::size_t i) { return slots[i].centre; });

  struct Run {
    std::size_t count;
    double left;
    double width;
  };
  std::vector<Run> runs;
  for (const std::size_t i : order) {
    Run run{1, slots[i].centre - slots[i].width / 2, slots[i].width + kColumnGap};
    for (; !runs.empty() && runs.back().left + runs.back().width > run.left; runs.pop_back()) {
      const Run& last = runs.back();
      const std::size_t count = last.count + run.count;
      run = {count, (last.left * last.count + (run.left - last.width) * run.count) / count, last.width + run.width};
    }
    runs.push_back(run);
  }
  auto next = order.begin();
  for (Run& run : runs) {
    for (std::size_t member = 0; member < run.count; ++member) {
      Slot& slot = slots[*next++];
      slot.centre = run.left + slot.width / 2;
      run.left += slot.width + kColumnGap;
    }
  }
}

std::vector<Layer> place_layers(std::vector<Slot>& slots) {
  std::vector<Layer> layers;
  for (std::size_t i = 0; i < slots.size(); ++i) {
    if (layers.size() <= slots[i].layer) layers.resize(slots[i].layer + 1);
    Layer& layer = layers[slots[i].layer];
    layer.slots.push_back(i);
    layer.height = std::max(layer.height, slots[i].height);
  }
  double top = kMargin;
  for (Layer& layer : layers) {
    place_layer(layer.slots, slots);
    layer.top = top;
    top += layer.height + kLayerGap;
  }
  return layers;
}

std::string escape_for_xml(const std::string& text) {
  std::string result;
  for (const char c : text) {
    const bool special = c == '&' || c == '<' || c == '>';
    result += special ? fmt::format("&#{};", static_cast<int>(c)) : std::string(1, c);
  }
  return result;
}

std::string draw_arrow(const Slot& from, const Slot& to, const std::vector<Layer>& layers) {
  const double end = layers[to.layer].top;
  const double bend = end - kLayerGap;
  const double middle = end - kLayerGap / 2;
  // An arrow from the side lands off centre, so that several arrows into one box stay apart.
  const double x = to.centre + std::clamp((from.centre - to.centre) / 4, -to.width / 3, to.width / 3);
  return fmt::format(
      "<path d=\"M{0:.0f} {1:.0f}V{2:.0f}C{0:.0f} {3:.0f} {4:.0f} {3:.0f} {4:.0f} {5:.0f}V{6:.0f}\"{7}/>\n",
      from.centre, layers[from.layer].top + from.height, bend, middle, x, end - kPadding, end,
      to.box != nullptr ? " marker-end=\"url(#head)\"" : "");
}

std::string draw_box(const Slot& slot, double top) {
  std::string text = fmt::format(
      "<rect x=\"{:.0f}\" y=\"{:.0f}\" width=\"{:.0f}\" height=\"{:.0f}\" rx=\"5\" fill=\"{}\" stroke=\"#555\"/>\n",
      slot.centre - slot.width / 2, top, slot.width, slot.height, slot.box->colour);
  for (std::size_t i = 0; i < slot.box->lines.size(); ++i) {
    const double baseline = top + kPadding + (static_cast<double>(i) + 0.75) * kLineHeight;
    text += fmt::format("<text x=\"{:.0f}\" y=\"{:.0f}\"{}>{}</text>\n", slot.centre, baseline,
                        i == 0 ? " font-weight=\"bold\"" : "", escape_for_xml(slot.box->lines[i]));
  }
  return text;
}

}  // namespace

std::string to_svg(const Diagram& diagram) {
  std::vector<Slot> slots = make_slots(diagram);
  const std::vector<Layer> layers = place_layers(slots);

  std::string arrows;
  std::string boxes;
  double left = 0;
  double right = 0;
  double bottom = 0;
  for (const Slot& slot : slots) {
    for (const std::size_t source : slot.above) arrows += draw_arrow(slots[source], slot, layers);
    if (slot.box != nullptr) boxes += draw_box(slot, layers[slot.layer].top);
    left = std::min(left, slot.centre - slot.width / 2);
    right = std::max(right, slot.centre + slot.width / 2);
    bottom = std::max(bottom, layers[slot.layer].top + slot.height);
  }
  return fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="{1:.0f}" height="{2:.0f}" viewBox="{0:.0f} 0 {1:.0f} {2:.0f}">
<marker id="head" markerWidth="7" markerHeight="6" refX="7" refY="3" orient="auto"><path d="M0 0L7 3L0 6z" fill="#555"/></marker>
<rect x="{0:.0f}" width="{1:.0f}" height="{2:.0f}" fill="white"/>
<g fill="none" stroke="#555">
{3}</g>
<g font-family="monospace" font-size="11" text-anchor="middle">
{4}</g>
</svg>
)",
      left - kMargin, right - left + 2 * kMargin, bottom + kMargin, arrows, boxes);
}

}  // namespace ingot
