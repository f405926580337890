"""What the tests share: engines, projects, comparisons and servers."""
