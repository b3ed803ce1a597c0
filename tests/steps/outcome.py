class Outcome:
    """What became of the step `it`."""

    def __init__(self, engine, run):
        self.engine, self.run = engine, run

    @property
    def output(self):
        assert self.run.status == "completed", self.run.error
        return self.run.output

    @property
    def rows(self):
        return self.output.rows()

    @property
    def error(self):
        assert self.run.status == "failed", self.run.output
        return self.run.error.message

    @property
    def log(self):
        return "\n".join(line.text for line in self.engine.logs(self.run.id, "it"))
