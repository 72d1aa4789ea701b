package em

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"math"

	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tkf"
)

// These methods make the learners of pairs a [Storer].

func (s *pairSteps[M]) WriteModel(w io.Writer, m M) error { return tkf.WriteModel(w, m) }

func (s *pairSteps[M]) ReadModel(r io.Reader) (m M, err error) {
	process, err := tkf.ReadProcess(r)
	if err != nil {
		return m, err
	}
	m, ok := process.(M)
	if !ok {
		return m, fmt.Errorf("em: the stored model is %s, which this learner does not fit", process.Name())
	}
	return m, nil
}

func (s *pairSteps[M]) AppendItem(b []byte, p *tkf.Pair) []byte {
	for _, residues := range [2][]seq.Symbol{p.X, p.Y} {
		b = binary.AppendUvarint(b, uint64(len(residues)))
		for _, symbol := range residues {
			b = binary.AppendUvarint(b, uint64(symbol))
		}
	}
	if s.fixTimes {
		b = s.AppendState(b, p)
	}
	return b
}

func (s *pairSteps[M]) AppendState(b []byte, p *tkf.Pair) []byte {
	return binary.LittleEndian.AppendUint64(b, math.Float64bits(p.Time))
}

func (s *pairSteps[M]) SetState(p *tkf.Pair, state []byte) error {
	if len(state) != 8 {
		return fmt.Errorf("em: %d bytes are not a pair's time", len(state))
	}
	p.Time = math.Float64frombits(binary.LittleEndian.Uint64(state))
	return nil
}

func (l *pairLearner) Settings() map[string]string {
	return map[string]string{
		"FixTimes":    fmt.Sprint(l.opt.FixTimes),
		"SingleMStep": fmt.Sprint(l.opt.SingleMStep),
		"IndelPrior":  fmt.Sprintf("%+v", l.indelPrior),
		"FitSubst":    fmt.Sprintf("%+v", l.opt.FitSubst),
		"SubstPrior":  checksum(l.substPrior),
	}
}

func (p *mixedParts) Settings() map[string]string {
	return map[string]string{
		"FixTimes":    fmt.Sprint(p.opt.FixTimes),
		"SingleMStep": fmt.Sprint(p.opt.SingleMStep),
		"IndelPrior":  fmt.Sprintf("%+v", p.indelPrior),
		"Constraint":  fmt.Sprintf("%+v", p.constraint),
		"SubstPrior":  checksum(p.substPrior),
		"Pseudocount": fmt.Sprint(p.pseudocount),
	}
}

// checksum stands for a prior that is too long to quote in a message.
func checksum(prior SubstPrior) string {
	return fmt.Sprintf("checksum %08x", crc32.ChecksumIEEE(fmt.Append(nil, prior)))
}
