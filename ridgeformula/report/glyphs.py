"""Any character, in commands that pdfTeX knows with no package and its default fonts."""

# ruff: noqa: RUF001

from __future__ import annotations

import unicodedata
from functools import cache


def _pairs(text: str) -> dict[str, str]:
    """From words that are each a character and then what stands for it."""
    return {word[0]: word[1:] for word in text.split()}


_MATHS = _pairs(
    r"""
    α\alpha β\beta γ\gamma δ\delta ε\varepsilon ϵ\epsilon ζ\zeta η\eta θ\theta ϑ\vartheta ι\iota
    κ\kappa λ\lambda μ\mu ν\nu ξ\xi οo π\pi ρ\rho σ\sigma ς\varsigma τ\tau υ\upsilon φ\varphi ϕ\phi
    χ\chi ψ\psi ω\omega Γ\Gamma Δ\Delta ∆\Delta Θ\Theta Λ\Lambda Ξ\Xi Π\Pi Σ\Sigma Υ\Upsilon Φ\Phi
    Ψ\Psi Ω\Omega ≤\leq ≥\geq ≦\leq ≧\geq ⩽\leq ⩾\geq ≠\neq ≈\approx ≡\equiv ∼\sim ≪\ll ≫\gg ±\pm
    ∓\mp ×\times ÷\div −- ·\cdot ⋅\cdot •\bullet ∗\ast ∞\infty √\surd ∂\partial ∇\nabla ∑\Sigma
    ∏\Pi ∈\in ∉\notin ∩\cap ∪\cup ⊂\subset ∧\wedge ∨\vee ¬\neg ∅\emptyset ∝\propto →\rightarrow
    ←\leftarrow ↑\uparrow ↓\downarrow ↔\leftrightarrow ⇒\Rightarrow °^\circ ′^\prime ⁄/ ℓ\ell
    †\dagger ‡\ddagger §\mathsection ¶\mathparagraph £\mathsterling «\ll »\gg ‹< ›>
    """
)
_TEXT = _pairs(
    r"""
        ß\ss æ\ae Æ\AE œ\oe Œ\OE ø\o Ø\O ł\l Ł\L ı\i ¡\textexclamdown
        ¿\textquestiondown –\textendash —\textemdash ‘\textquoteleft ’\textquoteright
        “\textquotedblleft ”\textquotedblright ‐- ‚, „,, €EUR ¥JPY ₹INR ‰\%o ©(c) ®(R)
        þth ÞTh ðdh ÐDh đdj ĐDj ΑA ΒB ΕE ΖZ ΗH ΙI ΚK ΜM ΝN ΟO ΡP ΤT ΧX
        """
) | {symbol: rf"\ensuremath{{{command}}}" for symbol, command in _MATHS.items()}
_ASCII = (
    {symbol: "\\" + symbol for symbol in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"[": "{[}", "]": "{]}", "*": "{*}"}  # after a row's \\ these would be its options
    | {'"': r"\texttt{\char34}", "`": r"\texttt{\char18}", "'": r"\texttt{\char13}"}
)
# Unicode's combining marks. The default fonts have no ogonek, and a cedilla is nearest to it.
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0326\u0327\u0328",
        "`'^~=u.\"rHvdccc",
        strict=True,
    )
)
_SHIFTS = {"<super>": r"\textsuperscript", "<sub>": r"\textsubscript"}
# True under XeTeX and LuaTeX, and in a document that has loaded Cyrillic fonts.
_IF_MORE_FONTS = r"\ifnum0\ifdefined\Umathchar1\fi\ifdefined\cyra1\fi>0 "


def spelt(text: str) -> str:
    """Text as LaTeX. A character that the fonts lack is shown by its number: [U+4E2D]."""
    return "".join(
        glyph(c) or rf"{{{_IF_MORE_FONTS}{c}\else[U+{ord(c):04X}]\fi}}\allowbreak{{}}"
        for c in unicodedata.normalize("NFC", text)
    )


@cache
def glyph(character: str) -> str | None:
    """The commands for a character, or for the parts that Unicode says it has, if there are any."""
    if character.isascii():
        return _ASCII.get(character, character)
    if character in _TEXT:
        return f"{{{_TEXT[character]}}}"
    codes = unicodedata.decomposition(character).split()  # é is e and a mark; ² is <super> 2
    parts = [chr(int(code, 16)) for code in codes if not code.startswith("<")]
    if not parts:
        return None
    command = _SHIFTS.get(codes[0], "")
    if len(parts) == 2 and parts[1] in _ACCENTS:
        command = "\\" + _ACCENTS[parts.pop()]
    found = list(map(glyph, parts))
    if command and not parts[0].isascii():
        found.insert(0, r"\relax")  # an accent would take a group for the name of a letter
    return None if None in found else f"{command}{{{''.join(map(str, found))}}}"
