"""All that the window shows and remembers, with no Qt.

Which thread may call what:

- The GUI thread alone calls the methods of the states, and reads or sets their attributes.
- A `Job`'s thread runs the method that was given to `start`, and a `BackgroundValue`'s thread runs
  its `compute`. These get all that they need as arguments, and never touch a state. Their results
  wait until the GUI thread collects them in `poll`. The one exception is that a job reads its
  document's `pace`.
- Any thread may call `DataCache` and `warmup.wait`.
"""
