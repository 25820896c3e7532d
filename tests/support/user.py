"""A scripted person at the approval prompt."""

from bosal.core.events import Answer

YES, ALWAYS, NO = Answer(True), Answer(True, always=True), Answer(False)


class User:
    """Gives its answers in turn, and may do something else while the first question is open."""

    def __init__(self, *answers, meanwhile=lambda: None):
        self.questions = []
        self._answers = iter(answers)
        self._meanwhile = meanwhile

    async def __call__(self, question):
        if not self.questions:
            self._meanwhile()
        self.questions.append(question)
        return next(self._answers)
