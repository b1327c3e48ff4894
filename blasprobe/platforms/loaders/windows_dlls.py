"""The DLLs that a program may count on without shipping them."""

from __future__ import annotations

import re

_API_SET = re.compile(r"(api|ext)-ms-.*")
_REDISTRIBUTABLE = re.compile(
    r"(vcruntime|msvcp|msvcr|concrt|vccorlib|vcomp|vcamp|mfc)\d+u?(_\w+)?\.dll"
)
# Those of Windows 10 and later that desktop programs link to.
_OWN = re.compile(
    r"""(activeds|advapi32|advpack|amsi|authz|avicap32|avifil32|avrt|bcrypt|bcryptprimitives
    |bluetoothapis|bthprops|cabinet|cfgmgr32|cldapi|clusapi|combase|comctl32|comdlg32|coremessaging
    |credui|crypt32|cryptbase|cryptnet|cryptsp|cryptui|d2d1|d3d(8|9|10|10_1|11|12)|d3dcompiler_47
    |dbgcore|dbgeng|dbghelp|dcomp|ddraw|devobj|dhcpcsvc6?|dinput8?|directml|dnsapi|dsound|dwmapi
    |dwrite|dxcore|dxgi|dxva2|esent|evr|faultrep|fltlib|fontsub|fwpuclnt|gdi32|gdiplus|glu32|hhctrl
    |hid|httpapi|imagehlp|imm32|iphlpapi|kernel32|kernelbase|ksuser|ktmw32|logoncli
    |magnification|mf|mfcore|mfplat|mfplay|mfreadwrite|mmdevapi|mpr|msacm32|mscms|mscoree|msi|msimg32
    |msvcp_win|msvcp60|msvcrt|msvfw32|mswsock|ncrypt|netapi32|netutils|newdev|normaliz|nsi|ntdll
    |ntdsapi|odbc32|odbccp32|ole32|oleacc|oleaut32|oledlg|opengl32|pdh|powrprof|profapi|propsys
    |psapi|quartz|qwave|rasapi32|rpcrt4|rstrtmgr|samcli|sechost|secur32|sensapi|setupapi|shcore
    |shell32|shfolder|shlwapi|srvcli|sspicli|tbs|tdh|ucrtbase|uiautomationcore|urlmon|user32|userenv
    |usp10|uxtheme|version|virtdisk|webservices|websocket|wer|wevtapi|win32u|windowscodecs|winhttp
    |wininet|winmm|winscard|winspool|wintrust|winusb|wkscli|wlanapi|wldap32|wldp|ws2_32|wsock32
    |wtsapi32|xinput1_4|xinput9_1_0|xmllite)(\.(dll|drv|cpl|ocx))?""",
    re.VERBOSE,
)


def is_part_of_windows(name: str) -> bool:
    return bool(_OWN.fullmatch(name.lower()) or _API_SET.fullmatch(name.lower()))


def is_redistributable(name: str) -> bool:
    """Whether Microsoft's installer of the Visual C++ runtime puts it in the system folder."""
    return bool(_REDISTRIBUTABLE.fullmatch(name.lower()))
