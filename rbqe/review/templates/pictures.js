// Pictures, fetched and decoded before they are needed.
import { get } from "./server.js";

const KEPT = 24;
const loaded = new Map();
let wanted = [];
let preloading = false;
let latest = Promise.resolve();

async function load(address) {
  const { picture, ...shown } = await get(address);
  if (!picture) return shown;
  const image = Object.assign(new Image(), { id: "picture", alt: "The frame under review", src: picture });
  await image.decode();
  return { ...shown, image };
}

function picture(address) {
  const loading = loaded.get(address) ?? load(address);
  loaded.delete(address);
  loaded.set(address, loading);
  if (loaded.size > KEPT) loaded.delete(loaded.keys().next().value);
  loading.catch(() => loaded.delete(address));
  return loading;
}

// A held key or a dragged slider asks for many pictures. Those that are passed before their turn are never fetched.
export async function pictureToShow(address, stillWanted) {
  if (!loaded.has(address)) {
    wanted = [];
    await latest;
    if (!stillWanted()) return null;
    latest = picture(address).catch(() => {});
  }
  return picture(address);
}

// One at a time, so that a picture which the reviewer asks for never waits behind many.
export async function preload(addresses) {
  wanted = addresses;
  if (preloading) return;
  preloading = true;
  document.body.classList.add("preloading");
  // A picture that fails is reported when it is shown.
  while (wanted.length) await picture(wanted.shift()).catch(() => {});
  document.body.classList.remove("preloading");
  preloading = false;
}
