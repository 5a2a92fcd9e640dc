"""The peers, one a module. They run in an environment of their own, without qjax."""
