// A folder as one zip, which is how the API takes it. The layout is that of PKWARE's APPNOTE, 4.3.

const MOST_FILES = 0xffff;
const CRCS = Uint32Array.from({ length: 256 }, (_, crc) => {
  for (let bit = 0; bit < 8; bit++) crc = crc & 1 ? 0xedb88320 ^ (crc >>> 1) : crc >>> 1;
  return crc;
});
const [VERSION, UTF8_NAMES, STORED, FIRST_DAY] = [20, 0x800, 0, 0x21];

/** The files' names are their paths. Their contents stay on disk until the zip is sent. */
export async function zipOf(files, name) {
  if (files.length > MOST_FILES) throw new Error(`${name} has too many files: zip it first.`);
  const [entries, directory] = [[], []];
  let offset = 0;
  for (const file of files) {
    const path = new TextEncoder().encode(file.name);
    const crc = crc32(new Uint8Array(await file.arrayBuffer()));
    const facts = [
      shorts(VERSION, UTF8_NAMES, STORED, 0, FIRST_DAY),
      longs(crc, file.size, file.size),
      shorts(path.length, 0),
    ];
    const entry = new Blob([longs(0x04034b50), ...facts, path, file]);
    directory.push(
      longs(0x02014b50),
      shorts(VERSION),
      ...facts,
      shorts(0, 0, 0),
      longs(0, offset),
      path,
    );
    entries.push(entry);
    offset += entry.size;
  }
  const listing = new Blob(directory);
  const end = [
    longs(0x06054b50),
    shorts(0, 0, files.length, files.length),
    longs(listing.size, offset),
  ];
  return new File([...entries, listing, ...end, shorts(0)], name);
}

const shorts = (...values) => new Uint16Array(values);
const longs = (...values) => new Uint32Array(values);

function crc32(bytes) {
  let crc = ~0;
  for (let at = 0; at < bytes.length; at++) crc = CRCS[(crc ^ bytes[at]) & 0xff] ^ (crc >>> 8);
  return ~crc;
}
