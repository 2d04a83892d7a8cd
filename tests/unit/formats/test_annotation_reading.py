import io
import json
import pickle
import zipfile

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

from segfuse import InputError, LimitError, Limits
from segfuse.io import aligned, blank, encode_data_set, encode_picture, read_data_sets
from segfuse.io.annotations import brush
from tests.annotations import (
    HEIGHT,
    WIDTH,
    cvat,
    data_set,
    labelme,
    polygon_result,
    result,
    square,
    task,
    write,
)

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")

PHOTO = encode_picture(np.zeros((HEIGHT, WIDTH), np.uint8))
BOX = '<box label="café" xtl="2" ytl="3" xbr="12" ybr="7" {}/>'
ROW = "0 0.1 0.1 0.35 0.1 0.35 0.5 0.1 0.5\n"  # the box (4, 3, 10, 12)


def read(document, **options):
    text = document if isinstance(document, str) else json.dumps(document)
    return read_data_sets(text.encode(), name="file", **options)


def objects(found):
    return [each for image in found.images.values() for each in image.objects]


def boxes(found):
    return [(each.name, each.mask.box) for each in objects(found)]


def coco(names, classes, entries=()):
    return {
        "images": [{"id": i, "file_name": n, "height": HEIGHT, "width": WIDTH} for i, n in names],
        "categories": [{"id": id_, "name": name} for id_, name in classes],
        "annotations": list(entries),
    }


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


class TestCoco:
    @pytest.mark.parametrize("path", ["coco/instances.json", "lvis/r1.json"])
    def test_every_public_object_has_pycocotools_pixels(self, data, path):
        (found,), oracle = read_data_sets(data / path), COCO(data / path)
        assert len(objects(found)) == len(oracle.anns)
        for image in found.images.values():
            for each, entry in zip(image.objects, oracle.imgToAnns[image.id], strict=True):
                assert each.name == oracle.cats[entry["category_id"]]["name"]
                assert (each.area, each.is_crowd) == (entry["area"], entry["iscrowd"])
                assert (each.mask.decode() == oracle.annToMask(entry)).all()

    def test_public_panoptic_segments_have_their_stated_areas_and_boxes(self, data):
        path = data / "formats/labels-coco-panoptic/panoptic_examples.json"
        entries = json.loads(path.read_text())["annotations"]
        stated = [(s["area"], tuple(s["bbox"])) for each in entries for s in each["segments_info"]]
        masks = [each.mask for each in objects(*read_data_sets(path))]
        assert [(mask.area, mask.box) for mask in masks] == stated

    def test_a_box_stands_in_for_an_outline_and_the_rest_is_counted(self):
        entries = [
            {"segmentation": [], "bbox": [1, 2, 3, 4]},
            {"keypoints": [1, 1, 2]},
            {"segmentation": [[1, 1, 5, 5]], "bbox": [1, 1, 4, 4]},
        ]
        (found,) = read(coco([(1, "a.jpg")], [], entries))
        assert boxes(found) == [("object", (1, 2, 3, 4))]
        assert found.skipped == {"keypoints": 1, "polygon of under three points": 1}

    def test_keypoints_beside_a_shape_are_counted(self):
        entries = [{"bbox": [1, 2, 3, 4], "keypoints": each} for each in ([1, 1, 2], [0, 0, 0])]
        (found,) = read(coco([(1, "a.jpg")], [], entries))
        assert (len(objects(found)), found.skipped) == (2, {"keypoints": 1})

    def test_a_box_may_have_its_numbers_as_text(self):
        (found,) = read(coco([(1, "a.jpg")], [], [{"bbox": ["1", "2", "3", "4"]}]))
        assert boxes(found) == [("object", (1, 2, 3, 4))]

    def test_an_id_is_the_same_as_text_and_with_a_point(self):
        spellings = (7.0, "3"), ("7", 3.0), (8, 3)
        entries = [{"image_id": i, "category_id": c, "bbox": [1, 2, 3, 4]} for i, c in spellings]
        (found,) = read(coco([(7, "a.jpg")], [(3, "cat")], entries))
        assert [each.name for each in found.images["a.jpg"].objects] == ["cat", "cat"]
        assert found.skipped == {"annotation of an unlisted image": 1}

    @pytest.mark.parametrize("far", [1e12, 1e6, float("nan")])
    def test_a_wild_polygon_fails_only_when_its_mask_is_taken(self, far):
        (found,) = read(coco([(1, "a.jpg")], [], [{"segmentation": [[0, 0, 5, far, 5, 5]]}]))
        with pytest.raises(InputError, match="too long for its image"):
            boxes(found)


class TestLabelMe:
    def test_shapes_of_one_label_and_group_are_one_object(self):
        grouped = {"group_id": 0}
        shapes = [
            ("cat", square(0, 0, 2), grouped),
            (
                "hat",
                [[9, 9], [5, 5]],
                grouped | {"shape_type": "rectangle", "flags": {"red": True}},
            ),
            ("cat", square(8, 0, 2), grouped),
            ("ball", [[20, 15], [20, 5]], {"shape_type": "circle"}),
            ("edge", [[0, 0], [5, 5]], {"shape_type": "line"}),
        ]
        (found,) = read(labelme(shapes, "..\\photos\\a.jpg"))
        assert boxes(found) == [
            ("cat", (0, 0, 10, 2)),
            ("hat", (5, 5, 4, 4)),
            ("ball", (10, 5, 20, 20)),
        ]
        assert objects(found)[1].attributes == {"red": True}
        assert objects(found)[2].mask.area == pytest.approx(100 * np.pi, rel=0.02)
        assert (list(found.images), found.skipped) == (["a.jpg"], {"line": 1})

    def test_two_files_of_one_image_among_others_are_refused(self, tmp_path):
        names = {"a.json": "a.jpg", "b.json": "a.jpg", "c.json": "c.jpg"}
        write(tmp_path, {path: json.dumps(labelme([], name)) for path, name in names.items()})
        with pytest.raises(InputError, match=r"a\.json and b\.json are both of a\.jpg"):
            read_data_sets(tmp_path)


class TestCvat:
    def test_boxes_and_ellipses_turn_clockwise_about_their_centres(self):
        ellipse = '<ellipse label="e" cx="20" cy="15" rx="12" ry="2" rotation="45"/>'
        box, turned = objects(*read(cvat(BOX.format('rotation="90"') + ellipse)))
        assert box.mask.box == (5, 0, 4, 10)
        assert turned.mask.decode()[[21, 8], 26].tolist() == [True, False]

    def test_a_masks_runs_go_along_the_rows_of_its_box(self):
        mask = '<mask label="m" rle="1, 3, 2" left="4" top="5" width="3" height="2"/>'
        pixels = objects(*read(cvat(mask)))[0].mask.decode()
        assert np.argwhere(pixels).tolist() == [[5, 5], [5, 6], [6, 4]]

    def test_a_group_is_one_object_without_its_bounding_box(self):
        parts = (f'<polygon label="café" group_id="1" points="{x},3;{x},7;7,5"/>' for x in (2, 12))
        (found,) = read(cvat("".join(parts) + BOX.format('group_id="1"') + '<tag label="t"/>'))
        assert [each.mask.area for each in objects(found)] == [20]
        assert found.skipped == {"tag": 1}

    def test_the_tools_own_samples_are_read(self, data):
        (project,) = read_data_sets(data / "annotations/cvat-project")
        assert list(project.images)[1:3] == ["Test/img1.jpg", "Train/img0.jpg"]
        attributes = {"a1": True, "a2": "v3", "a3": "0003", "a4": "2.4", "occluded": True}
        assert objects(project)[0].attributes == attributes
        assert project.skipped == {"points": 3, "polyline": 3}
        assert read_data_sets(data / "annotations/cvat-video")[0].skipped == {"track": 3}

    @pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
    @pytest.mark.parametrize("entity", ['"text"', 'SYSTEM "secret.txt"'])
    def test_entities_are_refused(self, entity, encoding):
        text = cvat("", "&e;").replace("\n", f"<!DOCTYPE annotations [<!ENTITY e {entity}>]>", 1)
        with pytest.raises(InputError, match="declares XML entities"):
            read_data_sets(text.encode(encoding))


class TestLabelStudio:
    def test_an_empty_annotation_is_a_vote_and_a_skipped_task_is_none(self):
        cat = [polygon_result(square(4, 3, 6), "cat")]
        tasks = [
            task("/data/upload/3/0a1b2c3d-a.jpg", {1: cat, 2: []}),
            task("b.jpg", {1: [], 2: []}),
        ]
        tasks[1]["annotations"][1]["was_cancelled"] = True
        tasks[0]["predictions"] = [{"result": cat}]
        one, two = aligned(read(tasks))
        assert (one.rater, list(one.images)) == ("file: annotator 1", ["a.jpg", "b.jpg"])
        assert (boxes(one), one.skipped) == ([("cat", (4, 3, 6, 6))], {"prediction": 1})
        assert (list(two.images), two.skipped) == (["a.jpg"], {"skipped task": 1})
        assert two.images["a.jpg"].width == WIDTH

    def test_an_annotators_latest_work_counts(self):
        tasks = [task("a.jpg", {1: [polygon_result(square(0, 0, 3), n)]}) for n in ("new", "old")]
        for each, day in zip(tasks, ("02", "01"), strict=True):
            each["annotations"][0]["updated_at"] = f"2024-01-{day}T00:00:00Z"
        (found,) = read(tasks)
        assert (list(found.classes), found.skipped) == (["new"], {"earlier annotation": 1})

    def test_a_regions_results_give_its_shape_class_and_attributes(self):
        box = {"x": 50, "y": 10, "width": 25, "height": 20, "rotation": 90}
        results = [
            result("rectangle", box, from_name="box"),
            result("labels", box | {"labels": ["car"]}),
            result("choices", box | {"choices": ["red"]}, from_name="colour"),
            result("keypointlabels", {"x": 1, "y": 1}, "r2"),
        ]
        (found,) = read([task("/data/local-files/?d=set%201/a.jpg", {1: results})])
        assert boxes(found) == [("car", (14, 3, 6, 10))]
        assert objects(found)[0].attributes == {"colour": "red"}
        assert (list(found.images), found.skipped) == (["set 1/a.jpg"], {"keypoint": 1})

    def test_a_brushs_blocks_repeat_a_value_or_list_several(self):
        header = f"{12:032b}00111" + "0010" + "0011" + "0111" + "1111"
        listed = "0" + "00" + "011" + "".join(f"{byte:08b}" for byte in (9, 9, 9, 255))
        repeated = ("1" + "00" + "011" + f"{value:08b}" for value in (40, 200))
        bits = (header + listed + "".join(repeated)).ljust(120, "0")
        packed = int(bits, 2).to_bytes(15)
        assert brush.decode(packed, 1, 3).decode().tolist() == [[True, False, True]]
        with pytest.raises(InputError, match="cut short"):
            brush.decode(packed[:-2], 1, 3)
        with pytest.raises(InputError, match="not of its size"):
            brush.decode(packed, 2, 3)


class TestYolo:
    @pytest.mark.parametrize(
        ("given", "names"),
        [
            ("", ["val/a.png", "val/b.png"]),
            ("labels/val", ["a.png"]),
            ("labels/val/a.txt", ["a.png"]),
        ],
    )
    def test_names_and_sizes_come_from_around_the_labels(self, tmp_path, given, names):
        files = {"labels/val/a.txt": ROW, "images/val/a.png": PHOTO, "images/val/b.png": PHOTO}
        write(tmp_path, files | {"data.yaml": "names:\n  0: no\n"})
        (found,) = read_data_sets(tmp_path / given)
        assert (list(found.images), boxes(found)) == (names, [("no", (4, 3, 10, 12))])

    def test_a_photo_is_measured_upright(self, tmp_path):
        (exif := Image.Exif())[0x0112] = 6
        Image.new("L", (HEIGHT, WIDTH)).save(tmp_path / "a.jpg", exif=exif)
        write(tmp_path, {"a.txt": "1 0.5 0.5 0.5 0.2 0.75\n", "classes.txt": "cat\r\ndog\r\n"})
        (found,) = read_data_sets(tmp_path)
        assert (boxes(found), objects(found)[0].score) == ([("dog", (10, 12, 20, 6))], 0.75)

    def test_without_photos_the_size_is_another_inputs_or_is_missed(self):
        (found,) = read_data_sets(zipped({"a.txt": ROW, "classes.txt": "cat"}))
        assert boxes(aligned([found, *read(labelme([]))])[0]) == [("cat", (4, 3, 10, 12))]
        assert encode_data_set(found)["a.txt"] == ROW.encode()
        with pytest.raises(InputError, match="coco needs its size"):
            encode_data_set(found, "coco")

    @pytest.mark.parametrize(
        ("row", "message"),
        [
            ("0 4 3 14 3 14 15", "not between 0 and 1"),
            ("0 0,1 0,1 0,3 0,1 0,3 0,5", "not pairs of numbers"),
            ("0 0.5 0.5", "expected a class's number"),
            ("1 0.5 0.5 0.1 0.1", "not among the 1 names"),
        ],
    )
    def test_a_bad_row_is_named(self, row, message):
        with pytest.raises(InputError, match=rf"a\.txt: line 2: .*{message}"):
            read_data_sets(zipped({"a.txt": ROW + row, "classes.txt": "cat"}))


class TestMatching:
    def keys(self, *raters):
        found = aligned([read(coco(enumerate(names), []))[0] for names in raters])
        return [list(each.images) for each in found]

    def test_folders_suffixes_and_how_accents_are_stored_do_not_matter(self):
        ours, theirs = self.keys(["x/a.jpg", "caf\u00e9.jpg"], ["C:\\y\\a.png", "cafe\u0301.jpg"])
        assert ours == theirs

    def test_classes_that_look_the_same_are_one(self):
        names = "caf\u00e9", "cafe\u0301", "caf\u00e9 ", "Caf\u00e9 "
        found = aligned([read(labelme([(name, square(0, 0, 2))]))[0] for name in names])
        assert [objects(each)[0].name for each in found] == [*names[:1] * 3, names[3]]

    def test_folders_and_suffixes_matter_where_they_tell_images_apart(self):
        ours, theirs = self.keys(["x/a.jpg", "y/a.jpg", "b.jpg", "b.png"], ["z/y/a.jpg", "b.png"])
        assert (len(set(ours)), theirs) == (4, ours[1::2])

    def test_folders_that_tell_some_images_apart_do_so_for_all(self):
        ours, theirs = self.keys(["x/a", "y/a", "x/b", "x/c", "x/d"], ["y/b", "x/c", "d"])
        assert (theirs[0] in ours, theirs[1:]) == (False, ours[3:])

    def test_a_result_list_takes_names_and_is_empty_where_it_found_nothing(self):
        (listed,) = read(coco([(7, "a.jpg"), (8, "b.jpg")], [(3, "cat")]))
        (results,) = read([{"image_id": 7, "category_id": 3, "bbox": [1, 2, 3, 4], "score": 1}])
        results, _ = aligned([results, listed])
        assert (list(results.images), boxes(results)) == (
            ["a.jpg", "b.jpg"],
            [("cat", (1, 2, 3, 4))],
        )
        assert objects(results)[0].mask.width == WIDTH

    def test_ids_that_cannot_be_named_are_refused(self):
        (results,) = read([{"image_id": 7, "category_id": 3, "bbox": [1, 2, 3, 4]}])
        rivals = [read(coco([], [(3, name)]))[0] for name in ("cat", "dog")]
        with pytest.raises(InputError, match="call 3 both 'cat' and 'dog'"):
            aligned([results, *rivals])
        with pytest.raises(InputError, match=r"only class ids.*data\.yaml"):
            aligned([*read(ROW), *rivals])

    def test_the_blank_is_the_same_in_either_order_and_gives_clashing_ids_new_ones(self):
        documents = (
            coco([(1, "a.jpg")], [(1, "cat")]),
            coco([(1, "b.jpg")], [(1, "dog"), (2, "cat")]),
        )
        inputs = [
            read_data_sets(json.dumps(d).encode(), name=n)[0]
            for n, d in zip("xy", documents, strict=True)
        ]
        files = encode_data_set(blank(aligned(inputs)))
        assert files == encode_data_set(blank(aligned(inputs[::-1])))
        written = json.loads(files["consensus.coco.json"])
        assert [(each["id"], each["name"]) for each in written["categories"]] == [
            (1, "cat"),
            (2, "dog"),
        ]
        assert [each["id"] for each in written["images"]] == [1, 2]


def reversed_keys(text):
    return json.dumps(
        json.loads(text, object_pairs_hook=lambda pairs: dict(pairs[::-1])),
        ensure_ascii=False,
        indent=1,
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("format", ["coco", "labelme", "cvat", "label-studio", "yolo"])
def test_a_zip_saved_on_windows_reads_the_same_and_pickles(format, encoding):
    files = encode_data_set(data_set({"a.png": [("café", square(4, 3, 9))]}), format)
    texts = {n: reversed_keys(c) if n.endswith(".json") else c.decode() for n, c in files.items()}
    saved = {name: text.replace("\n", "\r\n").encode(encoding) for name, text in texts.items()}
    (found,) = read_data_sets(zipped(saved | {"a.png": PHOTO, "__MACOSX/._a.json": b"\0"}))
    assert boxes(pickle.loads(pickle.dumps(found))) == [("café", (4, 3, 9, 9))]


def test_the_names_in_a_zip_may_be_as_powershell_and_macos_write_them():
    files = {"labels\\": "", "labels\\caf__.txt": ROW, "images\\caf__.png": PHOTO}
    (found,) = read_data_sets(zipped(files).replace(b"caf__", "café".encode()))
    assert (list(found.images), boxes(found)) == (["café.png"], [("0", (4, 3, 10, 12))])


def test_no_yolo_text_is_passed_over_as_an_empty_image():
    files = {"a.TXT": ROW, "a.png": PHOTO, "b.txt": ROW.replace(" ", ","), "b.png": PHOTO}
    first, second = read_data_sets(zipped(files))[0].images.values()
    assert (first.name, first.objects[0].mask.box) == ("a.png", (4, 3, 10, 12))
    with pytest.raises(InputError, match=r"b\.txt: line 1: expected"):
        second.objects[0].mask.decode()


def test_a_zip_in_a_folder_is_counted_as_unread(tmp_path):
    write(tmp_path, {"ann.xml": cvat(""), "bo.zip": zipped({"annotations.xml": cvat("")})})
    assert read_data_sets(tmp_path)[0].skipped == {"other file": 1}


def test_files_of_other_images_are_one_rater_and_of_the_same_images_several(tmp_path):
    write(tmp_path, {"1.xml": cvat("", "a.jpg"), "2.xml": cvat("", "b.jpg"), "notes.json": "{}"})
    (found,) = read_data_sets(tmp_path)
    assert (list(found.images), found.skipped) == (["a.jpg", "b.jpg"], {"other file": 1})
    write(tmp_path, {"2.xml": cvat("", "a.jpg")})
    assert [each.rater for each in read_data_sets(tmp_path, name="in")] == [
        "in: 1.xml",
        "in: 2.xml",
    ]
    write(tmp_path, {"a.json": json.dumps(labelme([]))})
    with pytest.raises(InputError, match="several formats"):
        read_data_sets(tmp_path)


@pytest.mark.parametrize(
    ("good", "suffix"), [(json.dumps(labelme([("cat", square(4, 3, 9))])), "json"), (ROW, "txt")]
)
def test_a_bad_file_of_one_image_fails_that_image_alone(tmp_path, good, suffix):
    write(tmp_path, {f"a.{suffix}": good, f"b.v2.{suffix}": good[:-20] + "x", "a.png": PHOTO})
    found, other = aligned([*read_data_sets(tmp_path), *read(labelme([], "b.v2.jpg"))])
    found = pickle.loads(pickle.dumps(found))
    (bad,) = found.images.pop(*other.images).objects
    with pytest.raises(InputError, match=rf"^b\.v2\.{suffix}: "):
        bad.mask.decode()
    assert [box[:2] for _, box in boxes(found)] == [(4, 3)]


def test_a_panoptic_file_reads_no_png_outside_its_folder(tmp_path):
    entry = {"image_id": 1, "file_name": "../a.png", "segments_info": []}
    write(tmp_path, {"a.png": PHOTO, "in/p.json": json.dumps(coco([(1, "a.jpg")], [], [entry]))})
    with pytest.raises(InputError, match="neither beside the JSON"):
        read_data_sets(tmp_path / "in/p.json")


@pytest.mark.parametrize(
    "document",
    [
        coco([(1, "a.jpg")], []),
        labelme([]),
        cvat(""),
        [task("a.jpg", {1: [polygon_result(square(0, 0, 3), "cat")]})],
    ],
)
def test_an_image_past_the_limit_is_refused(document):
    with pytest.raises(LimitError, match="40 x 30 pixels"):
        read(document, limits=Limits(max_pixels=1199))


def test_a_zip_counts_as_what_it_unpacks_to():
    archive = zipped({f"{n}.xml": cvat(" " * 3000, f"{n}.jpg") for n in range(3)})
    with pytest.raises(LimitError, match="unpacked"):
        read_data_sets(archive, limits=Limits(max_bytes=8000))
