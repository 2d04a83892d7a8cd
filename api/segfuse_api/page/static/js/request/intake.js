// Files and folders that are dropped anywhere on the page, or pasted.

/** A file from a folder has its path for a name. */
export const withPath = (file, path = file.webkitRelativePath) =>
  path?.includes("/") ? new File([file], path, file) : file;

export function listenForFiles(onFiles) {
  const mark = (isOver) => document.body.classList.toggle("dropping", isOver);
  const take = async (event, { items }) => {
    const files = [...items].filter(({ kind }) => kind === "file");
    if (!files.length) return;
    event.preventDefault();
    const found = files.map((item) => {
      const entry = item.webkitGetAsEntry();
      return entry?.isDirectory ? filesIn(entry) : item.getAsFile();
    });
    onFiles((await Promise.all(found)).flat());
  };
  document.addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    mark(true);
  });
  document.addEventListener("dragleave", (event) => {
    if (!event.relatedTarget) mark(false);
  });
  document.addEventListener("drop", (event) => {
    mark(false);
    take(event, event.dataTransfer);
  });
  document.addEventListener("paste", (event) => take(event, event.clipboardData));
}

async function filesIn(entry) {
  if (entry.isFile)
    return withPath(await new Promise(entry.file.bind(entry)), entry.fullPath.slice(1));
  const [reader, entries] = [entry.createReader(), []];
  const nextBatch = () => new Promise(reader.readEntries.bind(reader));
  for (let batch; (batch = await nextBatch()).length;) entries.push(...batch);
  return (await Promise.all(entries.map(filesIn))).flat();
}
