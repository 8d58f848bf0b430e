from erc_jax.data.conversation import Conversation, Turn
from erc_jax.data.corpora import load_corpus

TABLE = (
    "Sr No.,Utterance,Speaker,Emotion,Sentiment,Dialogue_ID,Utterance_ID,Season,Episode,StartTime,EndTime\r\n"
    '1,"Well, it\x92s late\x85",A,sadness,negative,0,0,1,1,"0:01:00,000","0:01:02,000"\r\n'
    '2,Hooray!,A and B,joy,positive,0,3,1,1,"00:01:03,000","00:01:04,000"\r\n'
    '3,What?,All,surprise,negative,2,0,1,2,"0:05:00,000","0:05:01,000"\r\n'
)


def test_both_tasks_with_old_punctuation_repaired(own_folders, write):
    for split in ("train", "dev", "test"):
        write(f"data/meld/{split}_sent_emo.csv", TABLE)
    assert load_corpus("meld").splits["test"] == [
        Conversation("0", (Turn("A", "Well, it’s late…", "sadness"), Turn("A and B", "Hooray!", "joy"))),
        Conversation("2", (Turn("All", "What?", "surprise"),)),
    ]
    assert load_corpus("meld", "sentiment").labels == ("negative", "positive")
