// Classifies handwritten digits with a WebAssembly module: node classify.mjs digits.wasm held_out.txt
import { readFileSync } from "node:fs";

const PIXELS = 8 * 8;
const CLASSES = 10;

// Gives a function from an image to its probabilities. This part runs in a browser too.
async function loadClassifier(bytes) {
  const { exports } = (await WebAssembly.instantiate(bytes)).instance;
  exports._initialize();
  // Growing the memory detaches its views, so each is made when it is needed.
  const view = (Type, address, length) => new Type(exports.memory.buffer, address, length);
  const check = (status) => {
    if (status === 0) return;
    const text = view(Uint8Array, exports.digits_status_text(status));
    throw new Error(new TextDecoder().decode(text.subarray(0, text.indexOf(0))));
  };

  const [handle, input, output] = [1, PIXELS, CLASSES].map((count) => exports.malloc(4 * count));
  check(exports.digits_create(0, handle));
  const model = view(Uint32Array, handle, 1)[0];
  return (image) => {
    view(Float32Array, input, PIXELS).set(image);
    check(exports.digits_run(model, input, output));
    return view(Float32Array, output, CLASSES).slice();
  };
}

if (process.argv.length !== 4) {
  console.error("usage: node classify.mjs digits.wasm held_out.txt");
  process.exit(2);
}
const classify = await loadClassifier(readFileSync(process.argv[2]));
console.log("digit  predicted  probability");
for (const line of readFileSync(process.argv[3], "utf8").trim().split("\n")) {
  const [label, ...image] = line.split(" ").map(Number);
  const probabilities = classify(image);
  const best = Math.max(...probabilities);
  console.log(`${label}`.padStart(5) + `${probabilities.indexOf(best)}`.padStart(11) + best.toFixed(6).padStart(13));
}
