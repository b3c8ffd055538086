"""What a runcard can name. Each module is one topic, with its keys, its checks and its actions.

A topic is written just like a user's `-x` module: `KEYS` declares its keys, a public function is an action, and one
marked `@production` joins keys into an argument while the runcard is checked. Modules whose names start with an
underscore hold what several topics share.
"""
