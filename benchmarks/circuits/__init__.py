"""Times qjax beside other circuit simulators."""
