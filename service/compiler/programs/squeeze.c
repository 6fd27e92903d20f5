// Compresses text with back references, expands it again, and checks that nothing changed.

#include <stdio.h>
#include <string.h>

enum { kLength = 8000, kWindow = 255, kShortest = 4, kLongest = 127 + kShortest };

// A byte below 128 is itself. Any other is a length, and the next is a distance.
static size_t compress(const char* text, size_t length, unsigned char* packed) {
  size_t size = 0;
  for (size_t at = 0; at < length;) {
    size_t best = 0;
    size_t best_distance = 0;
    for (size_t distance = 1; distance <= kWindow && distance <= at; ++distance) {
      size_t same = 0;
      while (same < kLongest && at + same < length && text[at + same] == text[at + same - distance])
        ++same;
      if (same <= best) continue;
      best = same;
      best_distance = distance;
    }
    if (best < kShortest) {
      packed[size++] = (unsigned char)text[at++];
    } else {
      packed[size++] = (unsigned char)(128 + best - kShortest);
      packed[size++] = (unsigned char)best_distance;
      at += best;
    }
  }
  return size;
}

static size_t expand(const unsigned char* packed, size_t size, char* text) {
  char* end = text;
  for (size_t at = 0; at < size; ++at) {
    if (packed[at] < 128) {
      *end++ = (char)packed[at];
      continue;
    }
    for (int left = packed[at++] - 128 + kShortest; left > 0; --left, ++end)
      *end = end[-packed[at]];
  }
  return (size_t)(end - text);
}

int main(void) {
  static const char* const words[] = {"lift", "rack", "plate", "bar", "bench", "chalk", "set"};
  static char text[kLength + 32];
  static char again[kLength + 32];
  static unsigned char packed[kLength + 32];
  size_t length = 0;
  for (unsigned i = 0; length < kLength; ++i)
    length += (size_t)sprintf(text + length, "%s %u, ", words[i * i % 7], i % 13);
  const size_t size = compress(text, length, packed);
  printf("%zu bytes in %zu\n", length, size);
  return size >= length || expand(packed, size, again) != length ||
         memcmp(text, again, length) != 0;
}
