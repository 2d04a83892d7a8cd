// Files that are dropped anywhere on the page, or pasted.

export function listenForFiles(onFiles) {
  const mark = (isOver) => document.body.classList.toggle("dropping", isOver);
  const take = (event, { files }) => {
    if (!files.length) return;
    event.preventDefault();
    onFiles([...files]);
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
