package logtext

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"go.uber.org/goleak"
)

func TestAQueueReadsEverythingInOrder(t *testing.T) {
	defer goleak.VerifyNone(t)
	random := rand.New(rand.NewPCG(1, 1))
	var got, want []byte
	q := queue{read: func(from Source, text []byte) { got = append(append(got, from...), text...) }}
	defer q.stop()
	text := make([]byte, 2*jobSize)
	for i := range 300 {
		from, part := Source(rune('a'+i%26)), text[:1+random.IntN(len(text))>>random.IntN(12)]
		part[0], part[len(part)-1] = byte(i), byte(i)
		q.add(from, part)
		if want = append(append(want, from...), part...); i%50 == 49 {
			if q.wait(); !bytes.Equal(got, want) {
				t.Fatalf("after %d texts, %d bytes were read of %d, or not the same", i+1, len(got), len(want))
			}
		}
	}
}

func TestAPanicInAQueueIsRaisedInItsOwner(t *testing.T) {
	defer goleak.VerifyNone(t)
	reads := 0
	q := queue{read: func(Source, []byte) { reads++; panic("broken") }}
	defer q.stop()
	defer func() {
		if value := recover(); value != "broken" || reads != 1 {
			t.Errorf("recovered %v after %d reads", value, reads)
		}
	}()
	for range 3 * maxJobs {
		q.add("", make([]byte, jobSize))
	}
	q.wait()
}
