"""Fusing annotated data sets, beside other ways and Datumaro.

    python -m benchmarks.data_sets [models] [lvis] [crowd] [polygons] [scale]

requirements.txt says how to install Datumaro. Without it, its rows are left out.
"""

import argparse
import contextlib
import io
import json
import os
import re
import subprocess
import tempfile
import threading
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from pycocotools import mask as coco
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from scipy import ndimage
from scipy.sparse.csgraph import minimum_spanning_tree

import segfuse
from benchmarks.berkeley import DATA, ROOT, print_table
from segfuse.io import Annotation, read_data_sets, traced
from segfuse.io.annotations.outlines import fill_opencv, fill_pillow
from tests.cluster import SEGFUSE

TRUTH = DATA / "coco" / "instances.json"
DATUMARO = Path(os.environ.get("DATUMARO_PYTHON", ROOT / ".tools/datumaro/bin/python"))
MERGE = """
import sys, datumaro
from datumaro.components.merge.intersect_merge import IntersectMerge
sets = [datumaro.Dataset.import_from(path, "coco_instances") for path in sys.argv[2:]]
merged = IntersectMerge(conf=IntersectMerge.Conf(quorum=2))(*sets)
datumaro.Dataset(source=merged).export(sys.argv[1], "coco_instances")
"""
WARP, MISSED, MISLABELLED, FALSE = 0.07, 0.15, 0.08, 0.2
OBJECTS_AN_IMAGE = 7


def quietly(work, *arguments):
    with contextlib.redirect_stdout(io.StringIO()):
        return work(*arguments)


def encoded(mask):
    rle = coco.encode(np.asfortranarray(mask, np.uint8))
    return {"size": rle["size"], "counts": rle["counts"].decode()}


def warped(random, mask, share):
    """A grid of 4x4 points around it moves, with that share of its size as standard deviation."""
    reach = share * np.sqrt(mask.sum())
    x, y, width, height = cv2.boundingRect(mask)
    margin = int(3 * reach) + 1
    box = np.s_[max(y - margin, 0) : y + height + margin, max(x - margin, 0) : x + width + margin]
    rows, columns = np.indices(mask[box].shape, np.float32)
    coarse = random.normal(0, reach, (2, 4, 4)).astype(np.float32)
    down, across = (cv2.resize(each, rows.shape[::-1]) for each in coarse)
    result = np.zeros_like(mask)
    result[box] = cv2.remap(mask[box], columns + across, rows + down, cv2.INTER_NEAREST)
    return result


def made_up_model(random, truth, warp):
    """The true masks, warped. Some are missed or mislabelled, and false ones have lower scores."""
    results, classes = [], truth.getCatIds()

    def add(entry, mask, category, score):
        if mask.any():
            found = {"category_id": int(category), "segmentation": encoded(mask), "score": score}
            results.append({"image_id": entry["image_id"], **found})

    for entry in (each for each in truth.anns.values() if not each["iscrowd"]):
        mask, category = np.ascontiguousarray(truth.annToMask(entry)), entry["category_id"]
        if random.random() >= MISSED:
            given = random.choice(classes) if random.random() < MISLABELLED else category
            add(entry, warped(random, mask, warp), given, random.uniform(0.5, 1))
        if random.random() < FALSE:
            moved = np.roll(mask, random.integers(mask.shape), (0, 1))
            add(entry, moved, category, random.uniform(0.1, 0.6))
    return results


def by_image(models):
    images = defaultdict(list)
    for model, results in enumerate(models):
        for each in results:
            images[each["image_id"]].append(each | {"model": model})
    for found in images.values():
        found.sort(key=lambda each: -each["score"])
        masks = [each["segmentation"] for each in found]
        yield found, coco.iou(masks, masks, [0] * len(masks))


def suppressed(models):
    """Mask NMS within each class, at an IoU of 0.5."""
    for found, ious in by_image(models):
        kept = []
        for number, each in enumerate(found):
            rivals = [k for k in kept if found[k]["category_id"] == each["category_id"]]
            kept += [number] * bool((ious[number, rivals] <= 0.5).all())
        yield from (found[number] for number in kept)


def averaged(models):
    """Group by an IoU over 0.35, one mask from each model. Average the masks and the scores."""
    for found, ious in by_image(models):
        free = list(range(len(found)))
        while free:
            near = sorted(
                (n for n in free if ious[free[0], n] > 0.35), key=ious[free[0]].__getitem__
            )
            numbers = {found[n]["model"]: n for n in [*near, free[0]]}.values()
            free, group = [n for n in free if n not in numbers], [found[n] for n in numbers]
            scores = [each["score"] for each in group]
            masks = coco.decode([each["segmentation"] for each in group])
            votes = np.bincount([each["category_id"] for each in group], scores)
            yield group[0] | {
                "segmentation": encoded(masks @ np.float32(scores) >= sum(scores) / 2),
                "category_id": int(votes.argmax()),
                "score": sum(scores) / len(models),
            }


def as_file(document):
    return json.dumps(document).encode()


def fused(documents, **options):
    consensus = segfuse.fuse_data_sets(map(as_file, documents), **options)
    return json.loads(consensus.files()["consensus.coco.json"])


def official_ap(truth, results):
    evaluation = COCOeval(truth, truth.loadRes(results), "segm")
    evaluation.evaluate(), evaluation.accumulate(), evaluation.summarize()
    return evaluation.stats[0]


def models(arguments):
    truth, columns = quietly(COCO, TRUTH), []
    for warps in [WARP] * 5, WARP * np.array([0.5, 0.75, 1, 1.5, 2]):
        draws = []
        for seed in range(arguments.draws):
            random = np.random.default_rng(seed)
            inputs = [made_up_model(random, truth, warp) for warp in warps]
            merged = (
                suppressed(inputs),
                averaged(inputs),
                fused(inputs, reliability=False),
                fused(inputs),
            )
            copies = (json.loads(as_file(list(each))) for each in (*inputs, *merged))
            aps = [quietly(official_ap, truth, each) for each in copies]
            draws.append([min(aps[:5]), max(aps[:5]), *aps[5:]])
        columns.append(np.mean(draws, axis=0))
    names = (
        "Worst input",
        "Best input",
        "Mask NMS",
        "Simple average",
        "`--no-reliability`",
        "Default",
    )
    header = ["", "Models of one quality", "Warps from 3.5% to 14%"]
    title = f"Five made-up models on `coco`: pycocotools' AP, mean of {arguments.draws} draws"
    print_table(title, header, zip(names, *columns, strict=True))


def lvis(arguments):
    first, second = (DATA / "lvis" / f"{name}.json" for name in ("r1", "r2"))
    consensus = segfuse.fuse_data_sets([first, second])
    is_same = consensus.files() == segfuse.fuse_data_sets([second, first]).files()
    original = json.loads(first.read_bytes())
    copies = {each["id"]: each for each in fused([original] * 3)["annotations"]}
    whole = sum(copies.get(each["id"]) == each for each in original["annotations"])
    summary = consensus.summary
    rows = [
        ["The same files in either order", "yes" if is_same else "no"],
        ["Objects of r1 that three copies give back", f"{whole} of {len(original['annotations'])}"],
        ["Objects that they give besides", len(copies) - whole],
        ["Krippendorff's alpha of objects", summary["object_alpha"]],
        *([f"Disputes: {kind}", count] for kind, count in summary["disputes"].items()),
    ]
    print_table("`lvis`: two raters on 100 images", ["", ""], rows)


def crowd(arguments):
    """Each object is an image of its own, since each has other workers."""
    entries, scores = json.loads((DATA / "crowd" / "objects.json").read_text()), []
    sizes = [segfuse.read_image(DATA / "crowd" / each["image"]).shape[:2] for each in entries]

    def filled(polygon, size):
        return coco.decode(coco.frPyObjects([polygon], *size))[..., 0] > 0

    def iou(mask, number):
        truth = filled(entries[number]["truth"], sizes[number])
        return (mask & truth).sum() / (mask | truth).sum()

    for seed in range(8 * arguments.draws):
        random, majority = np.random.default_rng(seed), []
        files = defaultdict(lambda: {"images": [], "annotations": []})
        for number, (entry, size) in enumerate(zip(entries, sizes, strict=True)):
            workers = random.choice(list(entry["workers"]), 5, replace=False)
            votes = np.sum([filled(entry["workers"][each], size) for each in workers], axis=0)
            majority.append(iou(votes > 2, number))
            for worker in workers:
                image = {"id": number, "file_name": f"{number}.png"}
                files[worker]["images"].append(image | {"height": size[0], "width": size[1]})
                drawn = {"image_id": number, "segmentation": [entry["workers"][worker]]}
                files[worker]["annotations"].append(drawn)
        scores.append([np.mean(majority)])
        for reliability in False, True:
            masks = [np.zeros(size, bool) for size in sizes]
            for each in fused(files.values(), reliability=reliability)["annotations"]:
                for polygon in each["segmentation"]:
                    masks[each["image_id"]] |= filled(polygon, sizes[each["image_id"]])
            scores[-1].append(np.mean([iou(mask, number) for number, mask in enumerate(masks)]))
    means = (f"{each:.4f}" for each in np.mean(scores, axis=0))
    rows = zip(["Majority", "`--no-reliability`", "Default"], means, strict=True)
    print_table(f"`crowd`: five workers an object, {len(scores)} draws", ["", "IoU"], rows)


def made_up_rater(count, seed):
    """Images of 640x480 with COCO's outlines at random places, each vertex a little astray."""
    document = json.loads(TRUTH.read_bytes())
    known = [each for each in document["annotations"] if not each["iscrowd"]]
    known = [each for each in known if each["bbox"][2] < 630 and each["bbox"][3] < 470]
    scene, hand, annotations = np.random.default_rng(0), np.random.default_rng(seed + 1), []
    for number in range(count * OBJECTS_AN_IMAGE):
        entry = known[scene.integers(len(known))]
        x, y, *size = entry["bbox"]
        corner, reach = (
            scene.uniform(0, np.subtract([640, 480], size)),
            0.015 * entry["area"] ** 0.5,
        )
        moved = corner - (x, y) + hand.normal(0, reach, 2)
        points = [np.reshape(each, (-1, 2)) + moved for each in entry["segmentation"]]
        points = [(each + hand.normal(0, reach, each.shape)).clip(0, [640, 480]) for each in points]
        annotations.append(
            entry
            | {"id": number + 1, "image_id": number // OBJECTS_AN_IMAGE + 1}
            | {"segmentation": [each.round(2).ravel().tolist() for each in points]}
            | {"bbox": [*corner.round(2), *size]}
        )
    size = {"width": 640, "height": 480}
    images = [{"id": n, "file_name": f"{n}.jpg", **size} for n in range(1, count + 1)]
    return document | {"images": images, "annotations": annotations}


def measured(command):
    """Seconds, CPU seconds, and the peak in GB of all its processes together."""
    start, peaks, ended = time.perf_counter(), [0], threading.Event()
    # Or a checkout's modules would be compiled in every run, which no installation's are.
    variables = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, env=variables)

    def watch(pid):
        while not ended.wait(0.25):
            with contextlib.suppress(OSError):
                children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
                maps = (Path(f"/proc/{n}/smaps_rollup").read_text() for n in (pid, *children))
                peaks.append(sum(map(int, re.findall(r"\bPss: +(\d+)", "".join(maps)))))

    threading.Thread(target=watch, args=[process.pid]).start()
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    ended.set()
    assert status == 0
    return seconds, usage.ru_utime + usage.ru_stime, max(peaks) * 1024 / 1e9


def made_up_files(folder, count):
    paths = [Path(folder, f"{n}", "annotations", "instances_all.json") for n in range(3)]
    for seed, path in enumerate(paths):
        path.parent.mkdir(parents=True)
        (path.parents[1] / "images" / "all").mkdir(parents=True)  # Datumaro wants it
        path.write_bytes(as_file(made_up_rater(count, seed)))
    return paths


def scale(arguments):
    """The two take turns, and each has its quickest run. Only the largest set is run once."""
    rows, part = [], arguments.images // 5
    for count in part // 5, part, arguments.images:
        with tempfile.TemporaryDirectory() as folder:
            paths = made_up_files(folder, count)
            commands = [[*SEGFUSE, "fuse", *paths, "-o", f"{folder}/out", "--force"]]
            if not rows:
                measured(commands[0])  # compiles the kernels
            if count <= part and DATUMARO.exists():
                commands.append([DATUMARO, "-c", MERGE, f"{folder}/merged", *paths])
            runs = [list(map(measured, commands)) for _ in range(3 if count <= part else 1)]
        ours, *theirs = (min(each) for each in zip(*runs, strict=True))
        figures = [*ours, *theirs[0], theirs[0][0] / ours[0]] if theirs else ours
        rows.append([count, *(f"{each:.2f}" for each in figures), *[None] * (7 - len(figures))])
    columns = "CPU, s", "Peak, GB"
    header = ["Images", "segfuse, s", *columns, "Datumaro, s", *columns, "Times as fast"]
    title = "Three made-up raters, seven polygons an image: the whole process, from files to a file"
    print_table(title, header, rows)


def polygons(arguments):
    """`coco`'s masks as each format's polygons, filled by pycocotools and by the tool's own way."""
    (truth,), rows = read_data_sets(TRUTH), []
    for format, fill in ("coco", None), ("labelme", fill_pillow), ("yolo", fill_opencv):
        ious, bounds = [], []
        for image in truth.images.values():
            masks = [Annotation(each.mask, each.name) for each in image.objects]
            drawn = traced(replace(image, objects=masks), truth, format).objects
            for each, shape in zip(masks, drawn, strict=True):
                inside, filled = each.mask.decode(), shape.mask.decode()
                own = fill(shape.polygons, *inside.shape) if fill else filled
                ious.append([(e & inside).sum() / (e | inside).sum() for e in (filled, own)])
                if ious[-1][1] < 0.98:
                    bounds.append(connected_iou(inside))
        least, under = np.min(ious, axis=0), (np.array(ious) < 0.98).sum(axis=0)
        rows.append([format, *least.tolist(), *under, sum(each < 0.98 for each in bounds)])
    header = ["", "Least IoU in pycocotools", "In the tool", "Under 0.98 in pycocotools"]
    header += ["In the tool", "Of those, also with the shortest bridges"]
    print_table(f"{len(ious)} masks as polygons", header, rows)


def connected_iou(inside):
    """That of the mask with the shortest lines of pixels that join its pieces."""
    labels, count = ndimage.label(inside, np.ones((3, 3)))
    pieces = range(1, count + 1)
    distances = (ndimage.distance_transform_cdt(labels != each) for each in pieces)
    steps = [ndimage.minimum(each, labels, pieces) for each in distances]
    return inside.sum() / (inside.sum() + minimum_spanning_tree(steps).sum() - count + 1)


PARTS = {part.__name__: part for part in (models, lvis, crowd, polygons, scale)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="|".join(PARTS))
    parser.add_argument("--images", type=int, default=5000, help="in the largest made-up data set")
    parser.add_argument("--draws", type=int, default=3, help="of the made-up models")
    asked = parser.parse_args()
    for name in asked.parts or PARTS:
        PARTS[name](asked)
