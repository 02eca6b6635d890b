"""`titles`: each page's title, and how many there were. A test adds this file to crawld."""

from crawld.outputs.base import Output


class Titles(Output):
    name = "titles"

    def writes(self, settlement):
        return settlement.step.succeeded and settlement.task.kind.has_record

    def segment_name(self, run, place):
        return f"titles-{place:05}.txt"

    def append(self, file, settlements):
        for settlement in settlements:
            file.write_record(f"{settlement.result.parsed.title or ''}\n".encode())
        return b""

    def finish(self, ending):
        count = sum(file.records for file in ending.manifest.files if file.name.endswith(".txt"))
        return [ending.write("count.json", [b"%d" % count], 1)]
