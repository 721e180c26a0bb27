"""What the tests share: real tools, miniature packages, servers and a shell driver."""
