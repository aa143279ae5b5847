# Adds accounts to local groups. Returns those that were not there yet, and those that the domain does not know.
param($Given)

$outcome = @{ added = @(); unknown = @() }
foreach ($each in $Given.additions) {
    $which = if ($each.group -like 'S-1-5-*') { @{ SID = $each.group } } else { @{ Name = $each.group } }
    try {
        $null = Add-LocalGroupMember @which -Member $each.member
        $outcome.added += $each
    }
    catch {
        if ($_.FullyQualifiedErrorId -like 'PrincipalNotFound,*') {
            $outcome.unknown += $each.member
        }
        elseif ($_.FullyQualifiedErrorId -notlike 'MemberExists,*') {
            throw
        }
    }
}
$outcome
