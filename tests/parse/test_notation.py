import pytest

from tests.support.reading import content

KATEX = """<span class=katex><span class=katex-mathml><math><semantics><msup><mi>r</mi><mn>2</mn>
    </msup><annotation encoding="application/x-tex">r^2</annotation></semantics></math></span>
    <span class=katex-html aria-hidden=true><span>r</span><span>2</span></span></span>"""


@pytest.mark.parametrize(
    "formula",
    [
        KATEX,
        '<script type="math/tex">r^2</script>',
        r"<span class=arithmatex>\(r^2\)</span>",
        "<math><msup><mi>r</mi><mn>2</mn></msup></math>",
    ],
)
def test_a_formula_is_there_once(formula):
    body = f"<p>Area {formula} here</p>"
    assert (content(body, "text"), content(body)) == ("Area r^2 here", "Area $r^2$ here")


def test_what_follows_a_fraction_is_no_part_of_it():
    body = "<math><mfrac><mn>1</mn><mn>2</mn></mfrac><msqrt><mi>x</mi></msqrt></math>"
    assert content(body, "text") == "(1/2)√(x)"
