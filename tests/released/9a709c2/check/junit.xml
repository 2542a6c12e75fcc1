<?xml version="1.0" encoding="utf-8"?>
<testsuites>
  <testsuite name="suite" tests="4" failures="0" errors="0">
    <testcase classname="suite" name="clean_accuracy" />
    <testcase classname="suite" name="proven_accuracy" />
    <testcase classname="suite" name="attacked_accuracy" />
    <testcase classname="suite" name="set_up" />
  </testsuite>
</testsuites>
