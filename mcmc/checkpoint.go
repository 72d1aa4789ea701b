package mcmc

import (
	"bytes"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"fmt"

	"github.com/ramus-phylo/ramus/internal/store"
)

// ErrOtherRun reports a checkpoint that was made with other data or options.
var ErrOtherRun = errors.New("the checkpoint belongs to a run with other data or options")

var checkpointFormat = store.Format{Name: "ramus-mcmc-checkpoint", Version: 1}

type savedRun struct {
	Fingerprint [sha256.Size]byte
	State       runState
	Chains      []chainState
}

// fingerprint covers everything that the draws depend on.
func (r *run) fingerprint() [sha256.Size]byte {
	o := r.opt
	text := fmt.Appendln(nil, r.data.Rooted(), r.data.NumTips(), r.data.NumSites(), r.groups.NumGroups(),
		o.FixedSizes, int(o.Sampler), o.Particles, o.Samples, o.Chains, o.Thin, o.MaxIter, o.Seed)
	for tip := range r.data.NumTips() {
		text = fmt.Appendln(text, r.data.Genotype(tip))
	}
	for g := range r.data.NumSites() + 1 {
		parent, _ := r.data.Parent(g)
		text = fmt.Appendln(text, parent)
	}
	return sha256.Sum256(text)
}

func (r *run) checkpoint() error {
	if r.opt.Checkpoint == nil {
		return nil
	}
	saved := savedRun{Fingerprint: r.fingerprint(), State: r.runState}
	for _, c := range r.chains {
		saved.Chains = append(saved.Chains, c.state())
	}
	// The draws go one by one, as gob would build one message of them all twice.
	saved.State.History.Draws = nil
	var payload, out bytes.Buffer
	encoder := gob.NewEncoder(&payload)
	err := errors.Join(encoder.Encode(saved), encoder.Encode(len(r.History.Draws)))
	payload.Grow(len(r.History.Draws) * (17*r.data.NumTips() + 9*r.groups.NumGroups()))
	for _, d := range r.History.Draws {
		err = errors.Join(err, encoder.Encode(d))
	}
	if err = errors.Join(err, checkpointFormat.WriteBinary(&out, payload.Bytes())); err != nil {
		return fmt.Errorf("mcmc: checkpoint: %w", err)
	}
	return r.opt.Checkpoint(out.Bytes())
}

func (r *run) resume() error {
	saved, err := decodeRun(r.opt.Resume)
	if err != nil {
		return fmt.Errorf("mcmc: checkpoint: %w", err)
	}
	if saved.Fingerprint != r.fingerprint() || len(saved.Chains) != len(r.chains) {
		return fmt.Errorf("mcmc: %w", ErrOtherRun)
	}
	r.runState, r.opt.Resume = saved.State, nil
	for i, state := range saved.Chains {
		if r.chains[i], err = restoreChain(r.data, r.opt, i, state); err != nil {
			return err
		}
	}
	return nil
}

func decodeRun(checkpoint []byte) (saved savedRun, err error) {
	payload, err := checkpointFormat.ReadBinary(bytes.NewReader(checkpoint))
	if err != nil {
		return saved, err
	}
	decoder := gob.NewDecoder(bytes.NewReader(payload))
	var count int
	if err := errors.Join(decoder.Decode(&saved), decoder.Decode(&count)); err != nil {
		return saved, err
	}
	for range count {
		var d Draw
		if err := decoder.Decode(&d); err != nil {
			return saved, err
		}
		saved.State.History.Draws = append(saved.State.History.Draws, d)
	}
	return saved, nil
}
