param($Given)

$null = Rename-Computer -NewName $Given.name -Force -WarningAction SilentlyContinue
