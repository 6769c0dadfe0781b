// The functions of the primitive string_function, on `count` elements. compiler/strings/functions.cpp has their types.
//
// A string is a handle. `texts[handle]` is its bytes, until the next is made. `texts.make(write)` gives the handle of
// what write(sink) puts, and may call that twice. `texts.refuse` fails the call. The arguments are the settings, the
// inputs, each table with its length, and then the result.
#pragma once

#include "lookup.h"
#include "numbers.h"
#include "pattern.h"

namespace ingot_runtime {
namespace {

using Handles = const uint64_t*;

template <typename Texts, typename Result, typename Function>
INGOT_INLINE inline void each_text(Texts& texts, Index count, Handles x, Result* results, Function function) {
  for (Index i = 0; i < count; ++i) set_element<Result>(results, i, function(texts[element_at<uint64_t>(x, i)]));
}

template <typename Texts, typename Write>
INGOT_INLINE inline void make_each(Texts& texts, Index count, uint64_t* results, Write write) {
  for (Index i = 0; i < count; ++i) set_element(results, i, texts.make([&](Sink& out) { write(i, out); }));
}

template <typename Texts>
inline void text_compare(Texts& texts, Index count, Handles a, Handles b, int32_t* order) {
  for (Index i = 0; i < count; ++i)
    set_element<int32_t>(order, i, compare_texts(texts[element_at<uint64_t>(a, i)], texts[element_at<uint64_t>(b, i)]));
}

template <typename Texts>
inline void text_join(Texts& texts, Index count, Handles a, Handles b, uint64_t* joined) {
  make_each(texts, count, joined, [&](Index i, Sink& out) {
    out.put(texts[element_at<uint64_t>(a, i)]);
    out.put(texts[element_at<uint64_t>(b, i)]);
  });
}

template <typename Texts>
inline void text_length(Texts& texts, Index count, int64_t in_characters, Handles x, int64_t* lengths) {
  each_text(texts, count, x, lengths, [&](Text text) {
    Index characters = 0;
    for (Index at = 0; at < text.size && in_characters != 0; ++characters) next_character(text, at);
    return in_characters != 0 ? characters : text.size;
  });
}

// The table has the characters that change, ascending, and then what each becomes.
template <typename Texts>
inline void text_change_case(Texts& texts, Index count, int64_t to_upper, int64_t, Handles x, const int32_t* table,
                             Index length, uint64_t* changed) {
  make_each(texts, count, changed, [&](Index i, Sink& out) {
    const Text text = texts[element_at<uint64_t>(x, i)];
    for (Index at = 0; at < text.size;) {
      const Index first = at;
      const int32_t code = next_character(text, at), letter = to_upper != 0 ? int32_t{'a'} : int32_t{'A'};
      if (code < 128) {
        out.put(static_cast<char>(code >= letter && code < letter + 26 ? code ^ 32 : code));
      } else if (const Index place = floor_place(table, length / 2, code); element_at<int32_t>(table, place) == code) {
        out.put_character(element_at<int32_t>(table, length / 2 + place));
      } else {
        out.put(text.part(first, at));
      }
    }
  });
}

template <typename Texts>
inline void text_fingerprint(Texts& texts, Index count, Handles x, uint64_t* hashes) {
  each_text(texts, count, x, hashes, [](Text text) { return Fingerprint(text).value(); });
}

// The key is in four parts of 32 bits, the lowest first.
template <typename Texts>
inline void text_sip_hash(Texts& texts, Index count, int64_t a, int64_t b, int64_t c, int64_t d, Handles x,
                          uint64_t* hashes) {
  const auto joined = [](int64_t low, int64_t high) {
    return static_cast<uint64_t>(high) << 32 | static_cast<uint32_t>(low);
  };
  each_text(texts, count, x, hashes, [&](Text text) { return sip_hash(text, joined(a, b), joined(c, d)); });
}

template <typename Texts>
inline void text_murmur_hash(Texts& texts, Index count, int64_t seed, Handles x, uint32_t* hashes) {
  each_text(texts, count, x, hashes, [&](Text text) { return murmur_hash(text, static_cast<uint32_t>(seed)); });
}

template <typename Texts>
inline void text_find(Texts& texts, Index count, Handles x, Handles keys, const int32_t* slots, Index slot_count,
                      int64_t* places) {
  each_text(texts, count, x, places, [&](Text text) { return WordTable{keys, slots, slot_count}.find(texts, text); });
}

template <typename Texts>
inline void text_matches(Texts& texts, Index count, Handles x, const int32_t* pattern, Index, uint8_t* results) {
  each_text(texts, count, x, results,
            [&](Text text) { return Pattern{pattern}.match_end(text, 0) == text.size ? 1 : 0; });
}

template <typename Texts>
inline void text_replace(Texts& texts, Index count, int64_t takes_all, Handles x, Handles with, const int32_t* pattern,
                         Index, uint64_t* results) {
  make_each(texts, count, results, [&](Index i, Sink& out) {
    const Text text = texts[element_at<uint64_t>(x, i)];
    Index done = 0;
    Pattern{pattern}.for_each_match(text, [&](Index first, Index last) {
      out.put(text.part(done, first));
      out.put(texts[element_at<uint64_t>(with, i)]);
      done = last;
      return takes_all != 0;
    });
    out.put(text.part(done, text.size));
  });
}

template <typename Texts>
inline void text_count_pieces(Texts& texts, Index count, int64_t keeps_matches, int64_t most_cuts, int64_t shortest,
                              Handles x, const int32_t* pattern, Index, int64_t* counts) {
  each_text(texts, count, x, counts, [&](Text text) {
    int64_t pieces = 0;
    Cutting{keeps_matches, most_cuts, shortest}.for_each_piece({pattern}, text, [&](Index, Index) { ++pieces; });
    return pieces;
  });
}

// Those of all the strings in turn, and then empty ones up to `size`.
template <typename Texts>
inline void text_pieces(Texts& texts, Index count, Index size, int64_t keeps_matches, int64_t most_cuts,
                        int64_t shortest, Handles x, const int32_t* pattern, Index, uint64_t* pieces) {
  const Cutting cutting{keeps_matches, most_cuts, shortest};
  Index made = 0;
  for (Index i = 0; i < count; ++i) {
    const auto whole = element_at<uint64_t>(x, i);
    // No string may move while it is being cut.
    Index bytes = 0, number = 0;
    cutting.for_each_piece({pattern}, texts[whole], [&](Index first, Index last) { bytes += last - first, ++number; });
    if (!texts.reserve(number, bytes)) break;
    cutting.for_each_piece({pattern}, texts[whole], [&](Index first, Index last) {
      if (made < size)
        set_element(pieces, made++, texts.make([&](Sink& out) { out.put(texts[whole].part(first, last)); }));
    });
  }
  for (; made < size; ++made) set_element<uint64_t>(pieces, made, 0);
}

// How often each of `size` n-grams is among each string's pieces, with up to `skips` others between its words.
template <typename Texts>
inline void text_count_grams(Texts& texts, Index count, Index size, int64_t keeps_matches, int64_t most_cuts,
                             int64_t shortest, int64_t skips, Handles x, Handles words, const int32_t*,
                             const int32_t* pattern, Index, const int32_t* slots, Index slot_count,
                             const int32_t* edges, Index edge_words, float* counts) {
  const WordTable vocabulary{words, slots, slot_count};
  const GramTable grams{edges, edge_words / 3};
  for (Index i = 0; i < count * size; ++i) set_element(counts, i, 0.0F);
  for (Index i = 0; i < count; ++i) {
    const Text text = texts[element_at<uint64_t>(x, i)];
    int32_t ring[GramTable::kLongestReach];
    Index seen = 0;
    Cutting{keeps_matches, most_cuts, shortest}.for_each_piece({pattern}, text, [&](Index first, Index last) {
      ring[seen++ % GramTable::kLongestReach] = vocabulary.find(texts, text.part(first, last));
      for (Index stride = 1; stride <= skips + 1; ++stride) grams.count(ring, seen, stride, counts + i * size);
    });
  }
}

template <typename Texts>
inline void text_to_real(Texts& texts, Index count, Handles x, double* numbers) {
  each_text(texts, count, x, numbers, [&](Text text) {
    double number = 0;
    if (!read_real(text, number)) texts.refuse(text, "a number");
    return number;
  });
}

template <typename Texts>
inline void text_to_integer(Texts& texts, Index count, int64_t is_unsigned, Handles x, int64_t* numbers) {
  each_text(texts, count, x, numbers, [&](Text text) {
    int64_t number = 0;
    if (!read_integer(text, is_unsigned != 0, number)) texts.refuse(text, "an integer in range");
    return number;
  });
}

template <typename Texts>
inline void text_from_real(Texts& texts, Index count, int64_t digits, int64_t is_single, const double* x,
                           uint64_t* results) {
  make_each(texts, count, results, [&](Index i, Sink& out) {
    write_number(element_at<double>(x, i), static_cast<int>(smaller(digits, 17)), is_single != 0, out);
  });
}

template <typename Texts>
inline void text_from_integer(Texts& texts, Index count, int64_t is_unsigned, const int64_t* x, uint64_t* results) {
  make_each(texts, count, results, [&](Index i, Sink& out) {
    const bool is_negative = is_unsigned == 0 && element_at<int64_t>(x, i) < 0;
    if (is_negative) out.put('-');
    write_whole(is_negative ? -element_at<uint64_t>(x, i) : element_at<uint64_t>(x, i), out);
  });
}

template <typename Texts>
inline void text_to_code(Texts& texts, Index count, Handles x, int64_t* codes) {
  each_text(texts, count, x, codes, [](Text text) {
    Index at = 0;
    return text.size > 0 ? next_character(text, at) : -1;
  });
}

template <typename Texts>
inline void text_from_code(Texts& texts, Index count, const int64_t* codes, uint64_t* results) {
  make_each(texts, count, results, [&](Index i, Sink& out) { out.put_character(element_at<int64_t>(codes, i)); });
}

}  // namespace
}  // namespace ingot_runtime
