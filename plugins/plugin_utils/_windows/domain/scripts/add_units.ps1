param($Given)

foreach ($unit in $Given.units) {
    New-ADOrganizationalUnit -Name $unit.name -Path $unit.parent -Server localhost
}
