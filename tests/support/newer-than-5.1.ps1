# Reads a JSON object of names and scripts, and prints for each what Windows PowerShell 5.1 would not take.

using namespace System.Management.Automation.Language

$tokenKinds = 'QuestionMark', 'QuestionQuestion', 'QuestionQuestionEquals', 'QuestionDot', 'QuestionLBracket', 'AndAnd', 'OrOr'
$commands = 'Get-Error', 'Get-Uptime', 'Join-String', 'Test-Json', 'Remove-Alias', 'Remove-Service', 'ConvertFrom-Markdown',
    'Get-SecureRandom', 'ConvertTo-CliXml', 'ConvertFrom-CliXml', 'Start-ThreadJob'
$parameters = 'AsHashtable', 'AsArray', 'AsByteStream', 'AdditionalChildPath', 'Parallel', 'EnumsAsStrings', 'EscapeHandling',
    'LeafBase', 'ProgressAction', 'SkipCertificateCheck', 'SkipHttpErrorCheck', 'NoEmphasis', 'Stable', 'Top', 'Bottom',
    'AsUTC', 'UnixTimeSeconds', 'DateKind', 'SkipIndex', 'ConvertFrom-Json Depth', 'ConvertFrom-Json NoEnumerate',
    'ConvertFrom-SecureString AsPlainText', 'Start-Sleep Duration', 'Select-String Raw', 'Test-Connection TargetName'
$values = 'utf8NoBOM', 'utf8BOM', 'AutomaticDelayedStart'
$variables = 'IsWindows', 'IsLinux', 'IsMacOS', 'IsCoreCLR', 'PSStyle', 'PSNativeCommandUseErrorActionPreference'
$types = 'short', 'ushort', 'uint', 'ulong', 'semver'
# Their plain constructors take IPv6 only in later versions.
$types += 'Net.Sockets.TcpClient', 'System.Net.Sockets.TcpClient'

function Test-Token([Token]$Token) {
    $Token.Kind -in $tokenKinds -or
    ($Token -is [NumberToken] -and $Token.Text -match '^0b|(u|ul|us|uy|y|s|n)$') -or
    ($Token -is [StringExpandableToken] -and $Token.Text -replace '``' -cmatch '`(e|u\{)')
}

function Test-Node([Ast]$Node) {
    switch ($Node.GetType().Name) {
        CommandAst {
            $name = $Node.GetCommandName()
            $given = $Node.CommandElements.Where({ $_ -is [CommandParameterAst] }).ForEach('ParameterName')
            $name -in $commands -or $given.Where({ $_ -in $parameters -or "$name $_" -in $parameters }).Count -or
            $Node.CommandElements.Where({ $_.Value -in $values }).Count -or
            ($name -eq 'Join-Path' -and $Node.CommandElements.Count - $given.Count -gt 3)
        }
        PipelineAst {
            $Node.Background -or $Node.Extent.Text -match '(?m)^\s*\|'
        }
        ScriptBlockAst { $Node.CleanBlock }
        VariableExpressionAst { $Node.VariablePath.UserPath -in $variables }
        { $_ -in 'TypeConstraintAst', 'TypeExpressionAst' } { $Node.TypeName.Name -in $types }
        InvokeMemberExpressionAst { $Node.GenericTypeArguments }
    }
}

function Get-Token([Token[]]$Tokens) {
    foreach ($token in $Tokens) {
        $token
        Get-Token $token.NestedTokens
    }
}

$findings = @{}
foreach ($script in (ConvertFrom-Json -AsHashtable ([Console]::In.ReadToEnd())).GetEnumerator()) {
    $tokens = $errors = $null
    $tree = [Parser]::ParseInput($script.Value, [ref]$tokens, [ref]$errors)
    $places = @($errors.Where({ $_.ErrorId -ne 'TypeNotFound' })) + @(Get-Token $tokens).Where({ Test-Token $_ }) +
        @($tree.FindAll({ [bool](Test-Node $args[0]) }, $true))
    $findings[$script.Key] = @(
        $places.ForEach({ "line $($_.Extent.StartLineNumber): $($_.Extent.Text) $($_.Message)" })
        # Without a byte order mark, 5.1 reads a file in the system's code page.
        if ($script.Value -match '[^\x00-\x7F]') { 'not ASCII' }
    )
}
ConvertTo-Json $findings
