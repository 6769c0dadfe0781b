INGOT ?= ingot
BUILD ?= build
CFLAGS ?= -O2

$(BUILD)/classify: ../digits/main.c $(BUILD)/libdigits.a
	$(CC) $(CFLAGS) -I$(BUILD) $^ -lm -pthread -o $@

$(BUILD)/libdigits.a: ../digits/digits.onnx
	$(INGOT) compile $< -o $(BUILD) --depfile $(BUILD)/digits.d

# Adds every other file that the model loads.
-include $(BUILD)/digits.d
