// Names of files, made so that each can be told from the others.

const BREAK = /(?<=[\s_./\\-])|(?=[\s_./\\-])/;

/** Long names lose the words at either end that all of them have. Equal ones get a number. */
export function shortNames(names, longest) {
  if (new Set(names).size > 1 && names.some(({ length }) => length > longest)) names = cores(names);
  const given = new Set();
  for (const name of names) given.add(unlike(given, name));
  return [...given];
}

function cores(names) {
  const words = names.map((name) => name.split(BREAK));
  const fewest = Math.min(...words.map(({ length }) => length));
  const shared = (at, most) => {
    let count = 0;
    while (count < most && words.every((each) => each.at(at(count)) === words[0].at(at(count)))) {
      count++;
    }
    return count;
  };
  const head = shared((count) => count, fewest - 1);
  const tail = shared((count) => -count - 1, fewest - 1 - head);
  return words.map((each) => each.slice(head, each.length - tail).join(""));
}

/** The name, or if it is taken one such as "1 (2).png". */
export function unlike(taken, name) {
  let made = name;
  for (let count = 2; taken.has(made); count++) {
    made = name.replace(/(\.\w+(\.gz)?)?$/, (suffix) => ` (${count})${suffix}`);
  }
  return made;
}
