// The lists of an item's disputes and of a data set's images. Each is one stop for Tab.

import { bar, byId, element } from "../dom.js";
import { inColour } from "./colours.js";

/** Returns the way to bring it up to date. */
export function showDisputes(review, names, act) {
  const list = byId("disputes");
  let listed;
  return () => {
    const { item, dispute, taken } = review;
    if (item !== listed) {
      const rowOf = (each) =>
        row(list, each.title, () => act(() => review.choose(each)), element("small"));
      list.replaceChildren(...item.disputes.map(rowOf));
      listed = item;
    }
    item.disputes.forEach(({ number, note }, place) => {
      const rater = taken.get(number);
      const words = rater === undefined ? [note] : [inColour(rater), names[rater] ?? "consensus"];
      list.children[place].querySelector("small").replaceChildren(...words);
    });
    mark(list, item.disputes.indexOf(dispute));
    byId("disputes-note").textContent = `${taken.size} of ${item.disputes.length} decided`;
  };
}

/** The same. */
export function showImages(review, act) {
  const [list, more] = [byId("ranking"), byId("ranking-more")];
  const { ranking } = review.source;
  list.replaceChildren();

  function refresh() {
    for (let rank = list.children.length; rank < ranking.rows.length; rank++) {
      const { image, disagreement, error } = ranking.rows[rank];
      const figure = error ? element("span", { className: "failed" }, "failed") : bar(disagreement);
      const open = () => act(() => review.open(rank));
      list.append(row(list, image, open, element("small"), figure));
    }
    const decided = Map.groupBy(review.decisions.all, ({ item }) => item);
    ranking.rows.forEach(({ image }, rank) => {
      const count = decided.get(image)?.length;
      list.children[rank].querySelector("small").textContent = count ? `${count} decided` : "";
    });
    mark(list, review.rank);
    more.hidden = ranking.rows.length === ranking.total;
  }
  more.onclick = () => act(() => ranking.extend().then(refresh));
  return refresh;
}

function row(list, title, onchange, ...more) {
  const radio = element("input", { type: "radio", name: list.id, onchange });
  const name = element("span", { className: "name" }, title);
  return element("li", {}, element("label", { title }, radio, name, ...more));
}

/** Only the list scrolls to it: the page must stay at the picture. */
function mark(list, place) {
  const [before, item] = [list.querySelector(":checked"), list.children[place]];
  const radio = item?.querySelector("input");
  if (radio === before) return;
  if (before) before.checked = false;
  if (!radio) return;
  radio.checked = true;
  list.scrollTop = item.offsetTop - (list.clientHeight - item.offsetHeight) / 2;
}
