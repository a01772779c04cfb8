// Talking to the server. Addresses are relative, and so carry the key.

const KEPT_VOLUMES = 8;
const volumes = new Map();

async function ask(path, options) {
  let response;
  try {
    response = await fetch(path, options);
  } catch {
    throw new Error("The server does not answer. Start `tmjoa review` again, and open its new address.");
  }
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export async function list(name) {
  return (await ask(name)).json();
}

// This resolves once the entry is on disk.
export async function enter(name, fields = {}) {
  const body = JSON.stringify({ entry: `e${crypto.randomUUID()}`, ...fields });
  return (await ask(name, { method: "POST", body })).json();
}

export function volume(name, query) {
  const path = `${name}?${new URLSearchParams(query)}`;
  const loading = volumes.get(path) ?? load(path);
  volumes.delete(path);
  volumes.set(path, loading);
  if (volumes.size > KEPT_VOLUMES) volumes.delete(volumes.keys().next().value);
  loading.catch(() => volumes.delete(path));
  return loading;
}

export function forgetVolumes(token) {
  for (const path of volumes.keys()) if (path.includes(token)) volumes.delete(path);
}

async function load(path) {
  const response = await ask(path);
  const geometry = JSON.parse(response.headers.get("X-Geometry"));
  return { ...geometry, voxels: new Uint8Array(await response.arrayBuffer()) };
}
