package tkf

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/seq"
)

// halfInvariant has more classes than a byte can count, and only the last moves.
func halfInvariant() *SiteMixture {
	rates, weights := make([]float64, 300), make([]float64, 300)
	weights[0], weights[299], rates[299] = 0.5, 0.5, 2
	return must(NewSiteMixture(must(ctmc.JC69(seq.DNA).Mixture().WithRates(rates, weights)), RatesForLength(0.1, 0.5, 200)))
}

func TestSiteMixtureKeepsEachSiteInItsClass(t *testing.T) {
	m, rng := halfInvariant(), rand.New(rand.NewPCG(1, 1))
	var matches, changes float64
	for range 100 {
		pair, path, err := m.SimulatePair(rng, 1)
		x, y, err := must(path, err).Rows(pair.X, pair.Y)
		for j, a := range must(x, err) {
			if a != seq.Gap && y[j] != seq.Gap {
				if matches++; a != y[j] {
					changes++
				}
			}
		}
	}
	want := 0.5 * 0.75 * -math.Expm1(-2*4.0/3)
	if got := changes / matches; !(math.Abs(got-want) < 4*math.Sqrt(want*(1-want)/matches)) {
		t.Errorf("%v of %v matches differ, want %v", got, matches, want)
	}
}

func TestSiteMixtureFiles(t *testing.T) {
	var file, again, alone bytes.Buffer
	m := halfInvariant()
	if err := errors.Join(WriteModel(&file, m), ctmc.WriteMixture(&alone, m.Sites())); err != nil {
		t.Fatal(err)
	}
	text := file.String()
	if err := WriteModel(&again, must(ReadSimulator(&file))); err != nil || again.String() != text {
		t.Errorf("the model did not read back: %v", err)
	}
	if p, err := ReadProcess(strings.NewReader(text)); p != nil || err == nil || !strings.Contains(err.Error(), "TKF92 with site classes") {
		t.Errorf("ReadProcess gave %v, %v", p, err)
	}
	if _, err := ReadSimulator(bytes.NewReader(alone.Bytes())); !errors.Is(err, ErrNoIndels) {
		t.Errorf("a file without indel rates gave %v", err)
	}
	if sites := must(ReadSites(&alone)); sites.Len() != 300 {
		t.Errorf("read %d classes", sites.Len())
	}
	_, err := ReadSimulator(strings.NewReader(strings.Replace(text, `"rate": 2`, `"rate": -2`, 1)))
	if err == nil || !strings.HasPrefix(err.Error(), "tkf: class 300 has rate -2") {
		t.Errorf("a negative rate gave %v", err)
	}
}

func TestSitesWeighComponentsByTheirResidues(t *testing.T) {
	component := func(length float64) *Model { return must(New(ctmc.JC69(seq.DNA), RatesForLength(0.1, 0.5, length))) }
	sites := must(NewMixture(nil, []*Model{component(100), component(300)})).Sites()
	if got := sites.Class(1).Weight; math.Abs(got-0.75) > 1e-9 {
		t.Errorf("the longer component has weight %v", got)
	}
}
