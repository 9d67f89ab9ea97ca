package main

import (
	"context"
	"sync"
	"time"

	mongov1 "go.mongodb.org/mongo-driver/mongo"
	optionsv1 "go.mongodb.org/mongo-driver/mongo/options"
	"go.mongodb.org/mongo-driver/v2/event"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/stuckdump/stuckdump/dev/recorder/internal/server"
)

var mongoCases = []hangCase{
	{"mongo-selection", server.Silent, mongoSelection, stuck("net-dial", "mongodb"), "Ping waits to select a server that sends nothing."},
	{"mongo-find", server.MongoDB, mongoFind, stuck("net-read", "mongodb"), "FindOne, with connect and selection timeouts, on a frozen server."},
	{"mongo-write", server.MongoDB, mongoWrite, stuck("net-write", "mongodb"), "A large InsertOne that is not read."},
	{"mongo-pool", server.MongoDB, mongoPool, stuck("pool-wait", "mongodb").behind("net-read"), "The one connection is in a change stream."},
	{"mongo-connect", server.MongoDB, mongoConnect, stuck("net-dial", "mongodb"), "The first operation needs a new connection to a frozen server."},
	{"mongo-watch-idle", server.MongoDB, mongoWatch, waiting("net-read", "mongodb"), "A change stream with no news."},
	{"mongo-v1-find", server.MongoDB, mongoV1Find, stuck("net-read", "mongodb"), "Version 1's FindOne on a frozen server."},
	{"mongo-cursor-all", server.MongoDB, mongoAll, stuck("net-read", "mongodb").ctxVaries(), "Cursor.All, with the client's Timeout, awaits a second batch."},
	{"mongo-v1-cursor-next", server.MongoDB, mongoV1Next, stuck("net-read", "mongodb"), "Version 1's Cursor.Next, with the client's Timeout, awaits a second batch."},
	{"mongo-v1-watch-idle", server.MongoDB, mongoV1Watch, waiting("net-read", "mongodb"), "Version 1's change stream with no news."},
}

type document = map[string][]byte

func mongoURL(s *scene) string { return "mongodb://" + s.addr + "/?directConnection=true" }

// openMongo gives a collection whose client has one idle connection.
func openMongo(ctx context.Context, s *scene, settings *options.ClientOptions) *mongo.Collection {
	client := must(mongo.Connect(settings.ApplyURI(mongoURL(s))))
	check(client.Ping(ctx, nil))
	return client.Database("shop").Collection("orders")
}

func mongoSelection(ctx context.Context, s *scene) error {
	client := must(mongo.Connect(options.Client().ApplyURI(mongoURL(s)).SetServerSelectionTimeout(s.limitOr(time.Hour))))
	s.mark()
	return client.Ping(ctx, nil)
}

func mongoFind(ctx context.Context, s *scene) error {
	orders := openMongo(ctx, s, options.Client().SetConnectTimeout(decoy).SetServerSelectionTimeout(decoy))
	s.stall()
	return orders.FindOne(s.bound(ctx), document{}).Err()
}

func mongoWrite(ctx context.Context, s *scene) error {
	orders := openMongo(ctx, s, options.Client())
	s.stall()
	return errOf(orders.InsertOne(s.bound(ctx), document{"scan": bulk()}))
}

func mongoAll(ctx context.Context, s *scene) error {
	refunds := openMongo(ctx, s, options.Client().SetTimeout(decoy)).Database().Collection("refunds")
	must(refunds.InsertMany(ctx, []document{{}, {}}))
	cursor := must(refunds.Find(ctx, document{}, options.Find().SetBatchSize(1)))
	s.stall()
	if s.limit() == 0 {
		return cursor.All(ctx, new([]struct{}))
	}
	for ctx := s.bound(ctx); cursor.Next(ctx); {
		check(cursor.Decode(new(struct{})))
	}
	return cursor.Err()
}

func watchOrders(ctx context.Context, orders *mongo.Collection) *mongo.ChangeStream {
	return must(orders.Watch(ctx, mongo.Pipeline{}, options.ChangeStream().SetMaxAwaitTime(time.Hour)))
}

func mongoPool(ctx context.Context, s *scene) error {
	orders := openMongo(ctx, s, options.Client().SetMaxPoolSize(1))
	changes := watchOrders(ctx, orders)
	go func() { changes.Next(context.Background()) }()
	s.mark()
	for ctx := s.bound(ctx); ; {
		if err := orders.Database().Client().Ping(ctx, nil); err != nil {
			return err
		}
	}
}

func mongoConnect(ctx context.Context, s *scene) error {
	selectable := make(chan struct{})
	found := sync.OnceFunc(func() { close(selectable) })
	monitor := &event.ServerMonitor{ServerHeartbeatSucceeded: func(*event.ServerHeartbeatSucceededEvent) { found() }}
	client := must(mongo.Connect(options.Client().ApplyURI(mongoURL(s)).SetServerMonitor(monitor)))
	<-selectable
	s.stall()
	return client.Ping(s.bound(ctx), nil)
}

func mongoWatch(ctx context.Context, s *scene) error {
	changes := watchOrders(ctx, openMongo(ctx, s, options.Client()))
	s.mark()
	changes.Next(ctx)
	return changes.Err()
}

func openMongoV1(ctx context.Context, s *scene, settings *optionsv1.ClientOptions) *mongov1.Collection {
	client := must(mongov1.Connect(ctx, settings.ApplyURI(mongoURL(s))))
	check(client.Ping(ctx, nil))
	return client.Database("shop").Collection("orders")
}

func mongoV1Find(ctx context.Context, s *scene) error {
	orders := openMongoV1(ctx, s, optionsv1.Client())
	s.stall()
	return orders.FindOne(s.bound(ctx), document{}).Err()
}

func mongoV1Next(ctx context.Context, s *scene) error {
	refunds := openMongoV1(ctx, s, optionsv1.Client().SetTimeout(decoy)).Database().Collection("refunds")
	must(refunds.InsertMany(ctx, []any{document{}, document{}}))
	cursor := must(refunds.Find(ctx, document{}, optionsv1.Find().SetBatchSize(1)))
	s.stall()
	for ctx := s.bound(ctx); cursor.Next(ctx); {
		check(cursor.Decode(new(struct{})))
	}
	return cursor.Err()
}

func mongoV1Watch(ctx context.Context, s *scene) error {
	orders := openMongoV1(ctx, s, optionsv1.Client())
	changes := must(orders.Watch(ctx, mongov1.Pipeline{}, optionsv1.ChangeStream().SetMaxAwaitTime(time.Hour)))
	s.mark()
	changes.Next(ctx)
	return changes.Err()
}
