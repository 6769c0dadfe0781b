/* Prints the lines of text in a PPM image, through the library that Ingot compiles from ocr.ingot. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ocr.h"

enum { kLongestSide = 1 << 13, kLongestLine = 512, kMostKeys = 1 << 16, kThinnest = 3 };

typedef struct {
  int left, top, right, bottom; /* The last two are past its end. */
} Box;

static char keys[kMostKeys][16]; /* The text of each class. */
static int width, height;

static void require(int condition, const char* message) {
  if (condition) return;
  fprintf(stderr, "error: %s\n", message);
  exit(1);
}

static void require_ok(ocr_model* model, int status) { require(status == ocr_ok, ocr_error(model)); }

static void* allocate(size_t count, size_t size) {
  void* memory = calloc(count, size);
  require(memory != NULL, "there is too little memory");
  return memory;
}

static int least(int a, int b) { return a < b ? a : b; }
static int most(int a, int b) { return a > b ? a : b; }

/* A character to a line. The blank comes before them, and the space after. */
static void read_keys(const char* path) {
  FILE* file = fopen(path, "r");
  require(file != NULL, "cannot open the list of characters");
  int count = 1;
  for (; count < kMostKeys - 1 && fgets(keys[count], sizeof keys[0], file) != NULL; ++count)
    keys[count][strcspn(keys[count], "\r\n")] = 0;
  keys[count][0] = ' ';
  fclose(file);
}

static uint8_t* read_image(const char* path) {
  FILE* file = fopen(path, "rb");
  int brightest = 0;
  require(file != NULL && fscanf(file, "P6 %5d %5d %5d%*c", &width, &height, &brightest) == 3 && brightest == 255,
          "the image must be a binary PPM file with 8 bits a colour and no comments");
  require(least(width, height) > 0 && most(width, height) <= kLongestSide, "the image is empty or too large");
  uint8_t* pixels = allocate((size_t)width * height, 3);
  require(fread(pixels, (size_t)width * 3, height, file) == (size_t)height, "the image is cut short");
  fclose(file);
  return pixels;
}

/* Clears the marks that are connected to this one, and gives the box around them. */
static Box take_region(bool* marks, int first, int* pending) {
  Box box = {width, height, 0, 0};
  marks[first] = false;
  pending[0] = first;
  for (int count = 1; count > 0;) {
    const int place = pending[--count], x = place % width, y = place / width;
    box = (Box){least(box.left, x), least(box.top, y), most(box.right, x + 1), most(box.bottom, y + 1)};
    const int next[] = {x > 0 ? place - 1 : place, x + 1 < width ? place + 1 : place, y > 0 ? place - width : place,
                        y + 1 < height ? place + width : place};
    for (int i = 0; i < 4; ++i) {
      if (marks[next[i]]) pending[count++] = next[i];
      marks[next[i]] = false;
    }
  }
  return box;
}

/* The detector marks a shrunken line. PaddleOCR grows it by 1.5 times its area over its perimeter. */
static Box grown(Box box) {
  const int wide = box.right - box.left, tall = box.bottom - box.top, margin = 3 * wide * tall / (4 * (wide + tall));
  return (Box){most(box.left - margin, 0), most(box.top - margin, 0), least(box.right + margin, width),
               least(box.bottom + margin, height)};
}

static void print_line(ocr_model* model, const uint8_t* image, Box box) {
  ocr_read_dims dims = {.rows = box.bottom - box.top, .columns = box.right - box.left};
  uint8_t* line = allocate(dims.rows * dims.columns, 3);
  for (int y = 0; y < dims.rows; ++y)
    memcpy(line + 3 * dims.columns * y, image + 3 * ((size_t)(box.top + y) * width + box.left), 3 * dims.columns);
  int64_t characters[kLongestLine];
  require_ok(model, ocr_read(model, &dims, line, characters));
  free(line);
  if (dims.count == 0) return;
  printf("%d,%d\t", box.left, box.top);
  for (int i = 0; i < dims.count; ++i) {
    require(characters[i] < kMostKeys && keys[characters[i]][0] != 0, "the list of characters is another model's");
    fputs(keys[characters[i]], stdout);
  }
  printf("\n");
}

int main(int argc, char** argv) {
  require(argc == 3, "give the list of characters, and then a PPM image");
  read_keys(argv[1]);
  uint8_t* image = read_image(argv[2]);
  ocr_model* model = NULL;
  const int status = ocr_create(NULL, &model);
  require(status == ocr_ok, ocr_status_text(status));

  bool* marks = allocate((size_t)width * height, sizeof *marks);
  int* pending = allocate((size_t)width * height, sizeof *pending);
  ocr_find_dims dims = {.height = height, .width = width};
  require_ok(model, ocr_find(model, &dims, image, marks));
  for (int place = 0; place < width * height; ++place) {
    if (!marks[place]) continue;
    const Box box = take_region(marks, place, pending);
    if (least(box.right - box.left, box.bottom - box.top) >= kThinnest) print_line(model, image, grown(box));
  }
  ocr_destroy(model);
  free(pending);
  free(marks);
  free(image);
  return 0;
}
