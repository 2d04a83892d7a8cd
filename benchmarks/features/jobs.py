"""Each kind of work, from files to a file in the folder `out`, by each route that it has.

`library` and `http` do the work, and `command` gives the arguments of `segfuse`.
"""

import numpy as np

import segfuse


class Job:
    def __init__(self, output=None, **options):
        self.output, self.options = output, options

    def flags(self, **more):
        given = (self.options | {"outputs": self.output} | more).items()
        return [f"--{name.replace('_', '-')}={value}" for name, value in given if value is not None]


class Saving(Job):
    """One whose `result` goes to `segfuse.save`."""

    def library(self, out, *inputs):
        self.save(out, self.result(*inputs))

    def save(self, out, result, *_):
        segfuse.save(out / self.output, result)

    def http(self, client, out, *inputs):
        job = self.submit(client, *inputs)
        job.download(self.output, out / self.output)
        job.delete()


class Segment(Saving):
    def read(self, image):
        segfuse.read_image(image)

    def result(self, image):
        return segfuse.segment(image, **self.options)

    def command(self, out, image):
        return ["segment", image, "-o", out, *self.flags()]

    def submit(self, client, image):
        return client.submit(image, **self.options)


class Fuse(Saving):
    def read(self, maps):
        for each in maps:
            segfuse.read_labels(each)

    def result(self, maps, image=None):
        return segfuse.fuse(maps, image=image, **self.options)

    def command(self, out, maps, image=None):
        return ["fuse", *maps, "-o", out, *self.flags(image=image)]

    def submit(self, client, maps, image=None):
        return client.submit_fusion(maps, image=image, **self.options)


class Save(Job):
    """Of a segmentation that is given, which only the library takes."""

    def result(self, image, arrays):
        return segfuse.Segmentation(*np.load(arrays).values(), (), np.ones(0), ())

    def save(self, out, result, image, _):
        segfuse.save(out / self.output, result, image)


class Select(Job):
    def library(self, out, image, box):
        segfuse.write_labels(out / self.output, segfuse.segment(image).select(box=box))

    def command(self, out, image, box):
        return ["select", image, "-o", out, *self.flags(box=",".join(map(str, box)))]

    def http(self, client, out, image, box):
        client.submit(image).download(self.output, out / self.output, box=box)


class Refine(Job):
    def library(self, out, image, mask):
        refined = segfuse.segment(image).refine(segfuse.read_labels(mask))
        segfuse.write_labels(out / "refined.png", refined)

    def command(self, out, image, mask):
        return ["refine", image, mask, "-o", out]

    def http(self, client, out, image, mask):
        refined = client.segment(image).refine(segfuse.read_labels(mask))
        segfuse.write_labels(out / "refined.png", refined)


class Mirrored(Job):
    """One that the client offers just as the library does."""

    def library(self, out, files):
        self.http(segfuse, out, files)


class Evaluate(Mirrored):
    def http(self, client, out, files):
        client.evaluate(*files[:2], **self.options).to_dict()

    def command(self, out, files):
        return ["evaluate", files[0], "--truth", files[1], "--json", *self.flags()]


class EvaluateDataSet(Evaluate):
    def http(self, client, out, files):
        client.evaluate_data_set(*files[:2], **self.options)


class FuseDataSets(Mirrored):
    def http(self, client, out, files):
        client.fuse_data_sets(files, **self.options).save(out)

    def command(self, out, files):
        return ["fuse", *files, "-o", out, *self.flags()]
