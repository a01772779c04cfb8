// The pixels of one plane through a volume. Places are in the scan's own coordinates.

export const plus = (a, b, times = 1) => a.map((value, axis) => value + times * b[axis]);
export const dot = (a, b) => a.reduce((sum, value, axis) => sum + value * b[axis], 0);

// Linear interpolation at `size` x `size` places: `corner`, and steps of `right` and `down` from it.
export function slice({ shape, to_voxel, voxels }, corner, right, down, size) {
  const [depth, height, width] = shape;
  const [start, across, below] = [[...corner, 1], [...right, 0], [...down, 0]].map((place) =>
    to_voxel.map((line) => dot(line, place)),
  );
  const values = new Float32Array(size * size);
  for (let row = 0; row < size; row++) {
    let [x, y, z] = plus(start, below, row);
    for (let column = 0; column < size; column++, x += across[0], y += across[1], z += across[2]) {
      if (x < -0.5 || y < -0.5 || z < -0.5 || x > width - 0.5 || y > height - 0.5 || z > depth - 0.5) continue;
      const i = x | 0, j = y | 0, k = z | 0;
      const a = Math.max(x - i, 0), b = Math.max(y - j, 0), c = Math.max(z - k, 0);
      const di = i + 1 < width ? 1 : 0, dj = j + 1 < height ? width : 0, dk = k + 1 < depth ? width * height : 0;
      const near = (k * height + j) * width + i, far = near + dk;
      values[row * size + column] =
        (1 - c) * ((1 - b) * ((1 - a) * voxels[near] + a * voxels[near + di]) + b * ((1 - a) * voxels[near + dj] + a * voxels[near + dj + di])) +
        c * ((1 - b) * ((1 - a) * voxels[far] + a * voxels[far + di]) + b * ((1 - a) * voxels[far + dj] + a * voxels[far + dj + di]));
    }
  }
  return values;
}

// Grey between `black` and `white`. As in the report, weak heat is red and faint, strong heat yellow.
export function paint(values, heat, black, white, size) {
  const image = new ImageData(size, size);
  const pixels = image.data;
  for (let place = 0; place < values.length; place++) {
    const grey = Math.min(Math.max((255 * (values[place] - black)) / (white - black), 0), 255);
    const strength = heat ? heat[place] / 255 : 0;
    const share = 0.65 * strength;
    pixels[4 * place] = grey + share * (235 + 20 * strength - grey);
    pixels[4 * place + 1] = grey + share * (40 + 195 * strength - grey);
    pixels[4 * place + 2] = grey + share * (20 + 40 * strength - grey);
    pixels[4 * place + 3] = 255;
  }
  return image;
}
