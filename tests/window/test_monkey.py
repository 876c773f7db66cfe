import random

import monkey
from fieldlab.core.errors import FieldlabError
from fieldlab_app.state.session import WORKSPACES


def test_1000_random_actions(app):
    luck, while_training, visited = random.Random(0), 0, set()
    for number in range(1000):
        if number % 100 == 0 and not app.dialog():
            app.window.lesson_panel.leave()
            app.window.show_workspace(WORKSPACES[number // 100 % len(WORKSPACES)])
        monkey.act(app, luck)
        while_training += app.model.running
        visited.add(app.window.session.current)
        for problem in (app.model.problem, *(part.error for part in app.model.parts())):
            if problem and not isinstance(problem, FieldlabError):
                raise problem
    assert (visited) == (set(WORKSPACES))
    assert while_training > 50
