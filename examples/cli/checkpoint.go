package cli

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// A checkpoint is stored as one line of JSON, followed by the state.
type checkpoint struct {
	Version int              `json:"version"`
	Logs    map[string]int64 `json:"logs"`  // the length of each
	CRC     uint32           `json:"crc32"` // of the state
	state   []byte
}

// Checkpoint saves the job's state, with the length of each log, in place of
// the last one. Call it between lines of the logs. An error also fails the run.
//
// The seed, settings and input files are saved too, and --resume refuses a run
// in which they differ. Standard input is not compared.
func (r *Run) Checkpoint(state []byte) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.writeErr != nil {
		return r.writeErr
	}
	c := checkpoint{Version: formatVersion, Logs: map[string]int64{}, CRC: crc32.ChecksumIEEE(state)}
	for _, l := range r.logs {
		if err := l.store(true); err != nil {
			return r.fail(l.name, err)
		}
		c.Logs[l.name] = l.size
	}
	head, err := json.Marshal(c)
	if err == nil {
		err = r.claim()
	}
	if err == nil {
		err = r.folder.own(checkpointFile)
	}
	if err == nil {
		err = r.folder.put(checkpointFile, slices.Concat(head, []byte{'\n'}, state), true)
	}
	return r.fail(checkpointFile, err)
}

// Resumed returns the state to continue from, or nil if the job must start at
// the beginning: without --resume, or if the run stopped before a checkpoint.
func (r *Run) Resumed() []byte { return r.resumed.state }

// claim takes the folder over, and notes what a later --resume must repeat.
func (r *Run) claim() error {
	f := r.folder
	if f.claimed {
		return nil
	}
	f.now.Seed = r.Seed
	if r.cmd.Resumable {
		f.now.Settings, f.now.Inputs = r.cmd.repeatable(), map[string]string{}
		for _, path := range r.inputs {
			if sum := digest(path); sum != "" && path != "-" && !r.inDemo(path) {
				f.now.Inputs[path] = sum
			}
		}
	}
	return f.claim()
}

// repeatable returns the parts of the command line that --resume must repeat.
func (c *command) repeatable() map[string]string {
	parts := map[string]string{"the command": c.title, "the input": fmt.Sprintf("%q", c.args)}
	for name, value := range c.settings {
		parts["--"+name] = fmt.Sprint(value)
	}
	return parts
}

// digest returns the SHA-256 of a file or of the files in a folder, and "" for
// an input that cannot be read twice.
func digest(path string) string {
	sum := sha256.New()
	found := addFile(sum, path)
	for _, name := range visibleEntries(path) {
		if addFile(sum, filepath.Join(path, name)) {
			found = true
			sum.Write([]byte(name))
		}
	}
	if !found {
		return ""
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// addFile copies the file at path to w if it is a regular one.
func addFile(w io.Writer, path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	_, err = io.Copy(w, file)
	return errors.Join(err, file.Close()) == nil
}

// resume adopts the seed, checkpoint and logs of the run in the folder.
func (r *Run) resume() error {
	f := r.folder
	err := r.sameRun(f.before)
	if err == nil && slices.Contains(f.before.Files, checkpointFile) {
		err = r.loadCheckpoint()
	}
	if err != nil {
		return fmt.Errorf("cannot resume the run in %s: %w", f.dir, err)
	}
	r.Seed, f.replace = f.before.Seed, true
	if r.resumed.state != nil {
		f.adopted = append(slices.Collect(maps.Keys(r.resumed.Logs)), checkpointFile)
		for _, name := range f.adopted {
			f.keep[name] = true
		}
	}
	return nil
}

func (r *Run) sameRun(before record) error {
	if r.cmd.flags.Changed("seed") && r.Seed != before.Seed {
		return fmt.Errorf("--seed was %d, and is now %d", before.Seed, r.Seed)
	}
	now := r.cmd.repeatable()
	for _, part := range slices.Sorted(maps.Keys(now)) {
		if was, ok := before.Settings[part]; was != now[part] && (ok || before.Settings == nil) {
			return fmt.Errorf("%s was '%s', and is now '%s'", part, was, now[part])
		}
	}
	for _, path := range slices.Sorted(maps.Keys(before.Inputs)) {
		if digest(path) != before.Inputs[path] {
			return fmt.Errorf("the input %s has changed", path)
		}
	}
	return nil
}

func (r *Run) loadCheckpoint() error {
	text, err := os.ReadFile(r.folder.path(checkpointFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	c := &r.resumed
	head, state, whole := bytes.Cut(text, []byte{'\n'})
	if !whole || json.Unmarshal(head, c) != nil || c.CRC != crc32.ChecksumIEEE(state) {
		return errors.New("its checkpoint is damaged")
	}
	if c.Version != formatVersion {
		return fmt.Errorf("its checkpoint has version %d, not %d", c.Version, formatVersion)
	}
	for name, size := range c.Logs {
		if info := r.folder.earlier[name]; info == nil || info.Size() < size {
			return fmt.Errorf("%s is shorter than it was at the checkpoint", name)
		}
	}
	c.state = state
	return nil
}
