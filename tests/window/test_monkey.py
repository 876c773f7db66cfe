import random

import monkey
from fieldlab.core.errors import FieldlabError
from fieldlab_app.state.session import WORKSPACES


def test_2000_random_actions(app):
    luck, while_training, visited = random.Random(0), 0, set()
    for number in range(2000):
        if number % 125 == 0 and not app.dialog():
            app.window.lesson_panel.leave()
            app.window.show_workspace(WORKSPACES[number // 125 % len(WORKSPACES)])
        monkey.act(app, luck)
        while_training += app.model.running
        visited.add(app.window.session.current)
        for problem in (app.model.problem, *(part.error for part in app.model.parts())):
            if problem and not isinstance(problem, FieldlabError):
                raise problem
    assert (visited) == (set(WORKSPACES))
    assert while_training > 100
